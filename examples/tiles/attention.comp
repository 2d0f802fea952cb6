// softmax(q @ k.T / sqrt(WIDTH)) @ v for each head, without ever holding all the scores.
// A group takes ROWS queries of one head through its keys, KEYS at a time.
#version 450
#extension GL_NV_cooperative_matrix2 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

layout(constant_id = 0) const uint ROWS = 64;
layout(constant_id = 1) const uint KEYS = 96;
layout(constant_id = 2) const uint WIDTH = 128;
layout(local_size_x = 128, local_size_x_id = 3) in;

// Each is heads x tokens x WIDTH.
readonly buffer Q { float16_t q[]; };
readonly buffer K { float16_t k[]; };
readonly buffer V { float16_t v[]; };
writeonly buffer O { float16_t o[]; };
uniform uint tokens;

#define Tile(T, rows, columns, use) coopmat<T, gl_ScopeWorkgroup, rows, columns, gl_MatrixUse##use>
#define Scores Tile(float, ROWS, KEYS, Accumulator)
#define Sums Tile(float, ROWS, WIDTH, Accumulator)
#define along_rows(result, tile, f) coopMatReduceNV(result, tile, gl_CooperativeMatrixReduceRowNV, f)

tensorLayoutNV<2, gl_CooperativeMatrixClampModeConstantNV> rows(uint first, uint count) {
    return sliceTensorLayoutNV(setTensorLayoutDimensionNV(createTensorLayoutNV(
        2, gl_CooperativeMatrixClampModeConstantNV), tokens, WIDTH), first, count, 0, WIDTH);
}
float add(const in float x, const in float y) { return x + y; }
float most(const in float x, const in float y) { return max(x, y); }
float either(const in float x, const in float y) { return x; }
float larger(const in uint r, const in uint c, const in float x, const in float y) { return max(x, y); }
float power(const in uint r, const in uint c, const in float x) { return exp2(x); }
float masked(const in uint r, const in uint c, const in float x, const in uint keys) {
    return c < keys ? x : -1e30;
}

void main() {
    uint head = gl_WorkGroupID.y * tokens * WIDTH, first = gl_WorkGroupID.x * ROWS;
    float scale = 1.442695 * inversesqrt(float(WIDTH));
    Tile(float16_t, ROWS, WIDTH, A) queries;
    coopMatLoadTensorNV(queries, q, head, rows(first, ROWS));

    // `top` and `total` hold one number in each row, which the compiler keeps only once.
    Scores top = Scores(-1e30), total = Scores(0), in_row, fade;
    Sums sums = Sums(0), spread;
    for (uint at = 0; at < tokens; at += KEYS) {
        Tile(float16_t, WIDTH, KEYS, B) keys;
        Tile(float16_t, KEYS, WIDTH, B) values;
        coopMatLoadTensorNV(keys, k, head, rows(at, KEYS), createTensorViewNV(2, false, 1, 0));
        coopMatLoadTensorNV(values, v, head, rows(at, KEYS));
        Scores scores = coopMatMulAdd(queries, keys, Scores(0));
        if (at + KEYS > tokens) coopMatPerElementNV(scores, scores, masked, tokens - at);

        Scores last_top = top;
        along_rows(in_row, scores, most);
        coopMatPerElementNV(top, in_row * scale, larger, last_top);
        coopMatPerElementNV(scores, scores * scale - top, power);
        coopMatPerElementNV(fade, last_top - top, power);
        along_rows(in_row, scores, add);
        total = total * fade + in_row;
        along_rows(spread, fade, either);
        sums = coopMatMulAdd(Tile(float16_t, ROWS, KEYS, A)(scores), values, sums * spread);
    }
    along_rows(spread, Scores(1) / total, either);
    coopMatStoreTensorNV(Tile(float16_t, ROWS, WIDTH, Accumulator)(sums * spread), o, head, rows(first, ROWS));
}
