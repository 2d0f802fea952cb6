#version 450
// c = a @ b on tensor cores, for float16 or BFLOAT16. It is GLSL, since WGSL lacks bfloat16.
//
// A group of DOWN x ACROSS subgroups makes a tile of c, DEPTH steps along k at a time. A subgroup
// keeps ROWS x COLUMNS matrices of 16 x 16 sums. The next slabs of a and b are fetched while the
// present ones are multiplied, and group memory holds SLABS of each. Operands are read in packs of
// eight elements, along k if A_ALONG_K or B_ALONG_K. C_PACKS says that c can be written so, and
// UNROUNDED that it holds float32.
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#ifdef BFLOAT16
#extension GL_EXT_bfloat16 : require
#define Element bfloat16_t
#else
#define Element float16_t
#endif

#include "matmul_params.h"
#define FIELD(name) uint name;

layout(local_size_x = 32 * DOWN * ACROSS) in;
layout(binding = 0) readonly buffer A { uvec4 a[]; };
layout(binding = 1) readonly buffer B { uvec4 b[]; };
#ifdef C_PACKS
layout(binding = 2) writeonly buffer C { uvec4 c[]; };
#elif defined(UNROUNDED)
layout(binding = 2) writeonly buffer C { float c[]; };
#else
layout(binding = 2) writeonly buffer C { uint16_t c[]; };
#endif
layout(push_constant) uniform Params { PARAMS(FIELD) } params;

const uint THREADS = 32 * DOWN * ACROSS;
const uint HEIGHT = 16 * ROWS * DOWN, WIDTH = 16 * COLUMNS * ACROSS;
// A slab lies as its operand does, in lines of packs. One more pack spreads the lines over the banks.
const uint A_LINES = A_ALONG_K == 1 ? HEIGHT : DEPTH, A_PACKS = HEIGHT * DEPTH / 8 / A_LINES;
const uint B_LINES = B_ALONG_K == 1 ? WIDTH : DEPTH, B_PACKS = WIDTH * DEPTH / 8 / B_LINES;
const uint A_SIZE = A_LINES * (A_PACKS + 1), SIZE = A_SIZE + B_LINES * (B_PACKS + 1);
const uint A_FETCHES = A_LINES * A_PACKS / THREADS, B_FETCHES = B_LINES * B_PACKS / THREADS;
// A read at this index gives zero.
const uint OUTSIDE = 0xffffffffu;

shared uvec4 slabs[SLABS * SIZE];

#define Sums coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>
Sums sums[ROWS][COLUMNS];
uvec4 a_next[A_FETCHES], b_next[B_FETCHES];

// Eight neighbouring threads store to different banks if short lines lie four apart.
uint line_of(uint n, uint packs) { return packs == 4 ? n & ~7u | n % 2 * 4 | n / 2 % 4 : n; }

#define EACH(i, count) [[unroll]] for (uint i = 0; i < count; i++)
#define LINE(i, packs) (i * (THREADS / packs) + line_of(gl_LocalInvocationIndex / packs, packs))
#define PACK(packs) (gl_LocalInvocationIndex % packs)

// Beyond `end` a slab gets zeros. What lies beyond m and n is never stored.
#define FETCH(next, fetches, operand, along_k, packs, first, corner, stride, step_stride) \
    EACH(i, fetches) { \
        uint step = k + (along_k == 1 ? 8 * PACK(packs) : LINE(i, packs)); \
        uint at = along_k == 1 ? (corner + LINE(i, packs)) * (stride / 8) + k / 8 \
                               : step * (step_stride / 8) + corner / 8; \
        next[i] = operand[step < end ? first / 8 + at + PACK(packs) : OUTSIDE]; \
    }

void fetch(uvec2 corner, uint matrix, uint k, uint end) {
    FETCH(a_next, A_FETCHES, a, A_ALONG_K, A_PACKS, matrix * params.a_matrix, corner.y,
          params.a_row, params.a_step)
    FETCH(b_next, B_FETCHES, b, B_ALONG_K, B_PACKS, matrix * params.b_matrix, corner.x,
          params.b_column, params.b_step)
}

void shelve(uint slab) {
    EACH(i, A_FETCHES) slabs[slab + LINE(i, A_PACKS) * (A_PACKS + 1) + PACK(A_PACKS)] = a_next[i];
    slab += A_SIZE;
    EACH(i, B_FETCHES) slabs[slab + LINE(i, B_PACKS) * (B_PACKS + 1) + PACK(B_PACKS)] = b_next[i];
}

#define START(along_k, packs, position) \
    (along_k == 1 ? (position) * (packs + 1) + step / 8 : step * (packs + 1) + (position) / 8)

void multiply(uvec2 place, uint slab, uint step) {
    coopmat<Element, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> left[ROWS];
    coopmat<Element, gl_ScopeSubgroup, 16, 16, gl_MatrixUseB> right;
    EACH(i, ROWS) {
        coopMatLoad(left[i], slabs, slab + START(A_ALONG_K, A_PACKS, place.y + 16 * i), A_PACKS + 1,
                    1 - A_ALONG_K);
    }
    EACH(j, COLUMNS) {
        coopMatLoad(right, slabs, slab + A_SIZE + START(B_ALONG_K, B_PACKS, place.x + 16 * j),
                    B_PACKS + 1, B_ALONG_K);
        EACH(i, ROWS) sums[i][j] = coopMatMulAdd(left[i], right, sums[i][j]);
    }
}

// Multiplies the slabs that were fetched, from `k` on. With a constant `slab`, compilers can prove
// that each matrix lies within the group's memory.
void advance(uvec2 place, uvec2 corner, uint matrix, uint slab, uint k, uint end) {
    shelve(slab);
    barrier();
    fetch(corner, matrix, k + DEPTH, end);
    EACH(i, DEPTH / 16) multiply(place, slab, 16 * i);
    if (SLABS == 1) {
        barrier();
    }
}

// Two float32 as 16 bits each, to nearest and ties to even.
uint narrow(uvec2 bits) {
#ifdef BFLOAT16
    uvec2 rounded = mix((bits + 0x7fff + (bits >> 16 & 1)) >> 16, uvec2(0x7fc0),
                        greaterThan(bits & 0x7fffffff, uvec2(0x7f800000)));
    return rounded.x | rounded.y << 16;
#else
    return packFloat2x16(f16vec2(uintBitsToFloat(bits)));
#endif
}

// Takes a subgroup's matrix from group memory to c, eight neighbours for each lane.
void store(uint from, uint first, uvec2 corner) {
    uint lane = gl_LocalInvocationIndex % 32;
    uint row = corner.y + lane / 2, column = corner.x + lane % 2 * 8;
    if (row >= params.m || column >= params.n) {
        return;
    }
    from += lane / 2 * 5 + lane % 2 * 2;
    uvec4 low = slabs[from], high = slabs[from + 1];
    uint at = first + row * params.c_row + column * params.c_column;
#if defined(C_PACKS) && defined(UNROUNDED)
    c[at / 4] = low;
    c[at / 4 + 1] = high;
#elif defined(C_PACKS)
    c[at / 8] = uvec4(narrow(low.xy), narrow(low.zw), narrow(high.xy), narrow(high.zw));
#else
    for (uint i = 0; i < min(params.n - column, 8); i++) {
        uint bits = slabs[from + i / 4][i % 4];
#ifdef UNROUNDED
        c[at + i * params.c_column] = uintBitsToFloat(bits);
#else
        c[at + i * params.c_column] = uint16_t(narrow(uvec2(bits, 0)));
#endif
    }
#endif
}

void main() {
    uint subgroup = gl_SubgroupID % (DOWN * ACROSS);
    uvec2 place = 16 * uvec2(subgroup % ACROSS * COLUMNS, subgroup / ACROSS * ROWS);
    // Groups that run together go down first, and so share their columns of b.
    uvec2 corner = gl_WorkGroupID.yx * uvec2(WIDTH, HEIGHT);
    uint part = gl_WorkGroupID.z % params.parts, matrix = gl_WorkGroupID.z / params.parts;
    uint end = min((part + 1) * params.run, params.k);

    fetch(corner, matrix, part * params.run, end);
    for (uint k = part * params.run; k < end; k += SLABS * DEPTH) {
        advance(place, corner, matrix, 0, k, end);
#if SLABS == 2
        if (k + DEPTH < end) {
            advance(place, corner, matrix, SIZE, k + DEPTH, end);
        }
#endif
    }
    barrier();
    EACH(i, ROWS) EACH(j, COLUMNS) {
        coopMatStore(sums[i][j], slabs, subgroup * 80, 5, gl_CooperativeMatrixLayoutRowMajor);
        subgroupBarrier();
        store(subgroup * 80, part * params.c_part + matrix * params.c_matrix,
              corner + place + 16 * uvec2(j, i));
        subgroupBarrier();
    }
}
