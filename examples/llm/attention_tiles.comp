// Attention for a batch of `count` tokens. A group takes one head of ROWS tokens through the keys,
// ROWS positions at a time. HEAD, QUERIES and KEYS count pairs of numbers.
#version 450
#extension GL_NV_cooperative_matrix2 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

layout(local_size_x = 128) in;
readonly buffer Position { uint position; };
readonly buffer Queries { float queries[]; };
readonly buffer Keys { float16_t keys[]; };
readonly buffer Values { float16_t values[]; };
writeonly buffer Mixed { float mixed[]; };
uniform uint count;

const uint WIDTH = (2 * HEAD + 31) / 32 * 32;
const float NOTHING = -1e30;

#define Tile(T, rows, columns, use) coopmat<T, gl_ScopeWorkgroup, rows, columns, gl_MatrixUse##use>
#define Scores Tile(float, ROWS, ROWS, Accumulator)
#define Sums Tile(float, ROWS, WIDTH, Accumulator)
#define along_rows(result, tile, f) coopMatReduceNV(result, tile, gl_CooperativeMatrixReduceRowNV, f)

// ROWS rows of one head, in a matrix that has `pairs` in each.
tensorLayoutNV<2, gl_CooperativeMatrixClampModeConstantNV> rows(uint first, uint all, uint pairs) {
    return sliceTensorLayoutNV(setTensorLayoutStrideNV(setTensorLayoutDimensionNV(createTensorLayoutNV(
        2, gl_CooperativeMatrixClampModeConstantNV), all, 2 * HEAD), 2 * pairs, 1), first, ROWS, 0, WIDTH);
}
float add(const in float x, const in float y) { return x + y; }
float most(const in float x, const in float y) { return max(x, y); }
float either(const in float x, const in float y) { return x; }
float larger(const in uint r, const in uint c, const in float x, const in float y) { return max(x, y); }
float power(const in uint r, const in uint c, const in float x) { return exp(x); }
float seen(const in uint r, const in uint c, const in float x, const in uint key, const in uint query) {
    return key + c <= query + r ? x : NOTHING;
}

void main() {
    // The last tokens have the most to do, so they go first.
    uint first = (gl_NumWorkGroups.y - 1 - gl_WorkGroupID.y) * ROWS, start = position;
    uint head = gl_WorkGroupID.x * 2 * HEAD, key_head = gl_WorkGroupID.x / (QUERIES / KEYS) * 2 * HEAD;
    Sums sums = Sums(0), spread;
    coopMatLoadTensorNV(spread, queries, head, rows(first, count, QUERIES));
    Tile(float16_t, ROWS, WIDTH, A) asked = Tile(float16_t, ROWS, WIDTH, A)(spread);

    Scores top = Scores(NOTHING), total = Scores(0), in_row, fade;
    for (uint at = 0; at < start + first + ROWS; at += ROWS) {
        Tile(float16_t, WIDTH, ROWS, B) some_keys;
        Tile(float16_t, ROWS, WIDTH, B) some_values;
        coopMatLoadTensorNV(some_keys, keys, key_head, rows(at, start + count, KEYS),
                            createTensorViewNV(2, false, 1, 0));
        coopMatLoadTensorNV(some_values, values, key_head, rows(at, start + count, KEYS));
        Scores scores = coopMatMulAdd(asked, some_keys, Scores(0));
        if (at + ROWS > start + first) coopMatPerElementNV(scores, scores, seen, at, start + first);

        Scores last_top = top;
        along_rows(in_row, scores, most);
        coopMatPerElementNV(top, in_row, larger, last_top);
        coopMatPerElementNV(scores, scores - top, power);
        coopMatPerElementNV(fade, last_top - top, power);
        along_rows(in_row, scores, add);
        total = total * fade + in_row;
        along_rows(spread, fade, either);
        sums = coopMatMulAdd(Tile(float16_t, ROWS, ROWS, A)(scores), some_values, sums * spread);
    }
    along_rows(spread, total, either);
    coopMatStoreTensorNV(sums / spread, mixed, head, rows(first, count, QUERIES));
}
