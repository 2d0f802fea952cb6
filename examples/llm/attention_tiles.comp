// Attention for a batch of `count` tokens. A group takes one head of ROWS tokens through the cache,
// ROWS positions at a time. HEAD, QUERIES and KEYS count pairs of numbers.
#version 450
#extension GL_NV_cooperative_matrix2 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

layout(local_size_x = 128) in;
readonly buffer Position { uint position; };
readonly buffer Queries { float queries[]; };
readonly buffer Keys { uint keys[]; };
readonly buffer Values { uint values[]; };
writeonly buffer Mixed { float mixed[]; };
uniform uint count;

const uint WIDTH = (2 * HEAD + 31) / 32 * 32;
const float NOTHING = -1e30;

#define Tile(T, rows, columns, use) coopmat<T, gl_ScopeWorkgroup, rows, columns, gl_MatrixUse##use>
#define Scores Tile(float, ROWS, ROWS, Accumulator)
#define Sums Tile(float, ROWS, WIDTH, Accumulator)
#define along_rows(result, tile, f) coopMatReduceNV(result, tile, gl_CooperativeMatrixReduceRowNV, f)

// As `cached` in product.wgsl lays them out.
uint cached(uint at, uint step, uint lane) {
    uint key = gl_WorkGroupID.x / (QUERIES / KEYS) * HEAD;
    return (at / HEAD * KEYS + key + step / 4 * 4) * HEAD + lane * 4 + step % 4;
}
float16_t half_of(uint word, uint i) { return unpackFloat2x16(word)[i % 2]; }
float16_t key(const in uint r, const in uint c, const in float16_t x, const in uint first) {
    uint at = min(first + c, position + count - 1);
    return r < 2 * HEAD ? half_of(keys[cached(at, r / 2, at % HEAD)], r) : x;
}
float16_t value(const in uint r, const in uint c, const in float16_t x, const in uint first) {
    uint at = min(first + r, position + count - 1);
    return c < 2 * HEAD ? half_of(values[cached(at, at % HEAD, c / 2)], c) : x;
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
    uint first = (gl_NumWorkGroups.y - 1 - gl_WorkGroupID.y) * ROWS, head = 2 * HEAD * gl_WorkGroupID.x;
    tensorLayoutNV<2, gl_CooperativeMatrixClampModeConstantNV> own =
        createTensorLayoutNV(2, gl_CooperativeMatrixClampModeConstantNV);
    own = setTensorLayoutStrideNV(setTensorLayoutDimensionNV(own, count, 2 * HEAD), 2 * QUERIES, 1);
    own = sliceTensorLayoutNV(own, first, ROWS, 0, WIDTH);
    Sums sums = Sums(0), asked, spread;
    coopMatLoadTensorNV(asked, queries, head, own);

    Scores top = Scores(NOTHING), total = Scores(0), in_row, fade;
    for (uint at = 0; at < position + first + ROWS; at += ROWS) {
        Tile(float16_t, WIDTH, ROWS, B) some_keys;
        Tile(float16_t, ROWS, WIDTH, B) some_values;
        coopMatPerElementNV(some_keys, Tile(float16_t, WIDTH, ROWS, B)(0), key, at);
        coopMatPerElementNV(some_values, Tile(float16_t, ROWS, WIDTH, B)(0), value, at);
        Scores scores = coopMatMulAdd(Tile(float16_t, ROWS, WIDTH, A)(asked), some_keys, Scores(0));
        coopMatPerElementNV(scores, scores, seen, at, position + first);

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
    coopMatStoreTensorNV(sums / spread, mixed, head, own);
}
