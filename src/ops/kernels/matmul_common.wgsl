// What the kernels of a matrix product share. One launch works on a stack of c = a @ b.
//
// The dtype is FLOAT16, BFLOAT16, FLOAT32 or FLOAT64. With UNROUNDED, c holds the type of the sums.
// QUADS says that a and b can be read four elements at a time.
#ifdef FLOAT16
enable f16;
alias Element = f16;
alias Sum = f32;
#elif defined(BFLOAT16)
alias Element = u16;
alias Sum = f32;
#elif defined(FLOAT64)
alias Element = f64;
alias Sum = f64;
#else
alias Element = f32;
alias Sum = f32;
#endif

#ifdef BFLOAT16
fn widen(x: vec4<u16>) -> vec4f { return bitcast<vec4f>(vec4u(x) << vec4u(16)); }
// To nearest, ties to even.
fn narrow(x: vec4f) -> vec4<u16> {
    let bits = bitcast<vec4u>(x);
    let rounded = (bits + 0x7fffu + ((bits >> vec4u(16)) & vec4u(1))) >> vec4u(16);
    let nan = (bits & vec4u(0x7fffffff)) > vec4u(0x7f800000);
    return vec4<u16>(select(rounded, vec4u(0x7fc0), nan));
}
#else
fn widen(x: vec4<Element>) -> vec4<Sum> { return vec4<Sum>(x); }
fn narrow(x: vec4<Sum>) -> vec4<Element> { return vec4<Element>(x); }
#endif
fn widen_one(x: Element) -> Sum { return widen(vec4(x)).x; }

#ifdef UNROUNDED
alias Result = Sum;
fn result(sums: vec4<Sum>) -> vec4<Result> { return sums; }
#else
alias Result = Element;
fn result(sums: vec4<Sum>) -> vec4<Result> { return narrow(sums); }
#endif
fn result_one(sum: Sum) -> Result { return result(vec4(sum)).x; }

#include "matmul_params.h"
#define FIELD(name) name: u32,
struct Params { PARAMS(FIELD) }
@group(0) @binding(3) var<uniform> params: Params;

// Where an element of the result goes.
fn c_index(part: u32, matrix: u32, row: u32, column: u32) -> u32 {
    return part * params.c_part + matrix * params.c_matrix
        + row * params.c_row + column * params.c_column;
}

// For threads with neighbouring columns, whose first branch is one vector store on a processor.
#define STORE_ACROSS(part, matrix, row, column, sum) \
    if params.c_column == 1u { \
        c[c_index(part, matrix, row, 0u) + column] = result_one(sum); \
    } else { \
        c[c_index(part, matrix, row, column)] = result_one(sum); \
    }

// Where a run along k ends.
fn end_of(part: u32) -> u32 { return min((part + 1u) * params.run, params.k); }

const QUAD = vec4u(0, 1, 2, 3);
// A read at this index gives zero.
const OUTSIDE = 0xffffffffu;

// LOAD gives the elements at the four indices `at`. LOAD_IF gives zero for those not `wanted`.
#ifdef QUADS
alias Stored = vec4<Element>;
#define LOAD(matrix, at) matrix[(at).x / 4u]
#define LOAD_IF(matrix, at, wanted) matrix[select(OUTSIDE, (at).x / 4u, (wanted).x)]
#else
alias Stored = Element;
#define LOAD(matrix, at) vec4(matrix[(at).x], matrix[(at).y], matrix[(at).z], matrix[(at).w])
#define LOAD_IF(matrix, at, wanted) LOAD(matrix, select(vec4(OUTSIDE), at, wanted))
#endif

// Compilers leave a long loop rolled, and registers cannot be indexed. This writes out F(i) for
// each i below `count`, which is at most 16. The remainder keeps dead code's indices in range.
#define ONCE(F, i, count) if i < (count) { F((i % u32(count))) }
#define FOUR(F, i, count) \
    ONCE(F, i, count) ONCE(F, (i + 1u), count) ONCE(F, (i + 2u), count) ONCE(F, (i + 3u), count)
#define EACH(F, count) FOUR(F, 0u, count) FOUR(F, 4u, count) FOUR(F, 8u, count) FOUR(F, 12u, count)
