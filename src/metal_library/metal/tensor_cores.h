// The product of two simdgroup matrices on NVIDIA's tensor cores. Each lane brings its two
// elements of each, in the order that cuda/execution.h has arranged for.
//
// The smallest product that the hardware offers has 16 rows, where Metal's has 8. What depends on
// only one matrix is done once for all the products that it is in, but only if no branch lies
// between them. So none is left here once it is compiled, not even a `?:`.

#define KERNLET_TENSOR_CORES (KERNLET_CUDA && __CUDA_ARCH__ >= 800)
#if KERNLET_TENSOR_CORES
namespace __kl::tensor_cores {

/// Of a matrix of 16-bit elements. The hardware takes the right operand by columns.
KERNLET_INLINE uint transposed(uint pair) {
    asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
    return pair;
}
KERNLET_INLINE uint2 transposed(uint2 pair) {
    const uint low = transposed(::__byte_perm(pair.x, pair.y, 0x5410));
    const uint high = transposed(::__byte_perm(pair.x, pair.y, 0x7632));
    return {::__byte_perm(low, high, 0x5410), ::__byte_perm(low, high, 0x7632)};
}

template <class T> KERNLET_INLINE vec<T, 2> transposed(vec<T, 2> pair) {
    return as_type<vec<T, 2>>(transposed(as_type<uint>(pair)));
}

// The sum so far stays outside the hardware, which rounds towards zero. Over a long product that
// would add up. It also frees the registers of the spare rows at once.
#define KERNLET_PRODUCT(Pair, type)                                                                \
    KERNLET_INLINE float2 product(Pair a, Pair b, float2 c) {                                      \
        float4 d;                                                                                  \
        asm("mma.sync.aligned.m16n8k8.row.col.f32." type "." type ".f32 "                          \
            "{%0, %1, %2, %3}, {%4, 0}, {%5}, {%6, %6, %6, %6};"                                   \
            : "=f"(d.x), "=f"(d.y), "=f"(d.z), "=f"(d.w)                                           \
            : "r"(as_type<uint>(a)), "r"(transposed(as_type<uint>(b))), "f"(0.f));                 \
        return {c.x + d.x, c.y + d.y};                                                             \
    }
KERNLET_PRODUCT(half2, "f16")
KERNLET_PRODUCT(bfloat2, "bf16")
#undef KERNLET_PRODUCT

/// `upper` * b + c.xy and `lower` * b + c.zw, from the first 11 digits of each float.
KERNLET_INLINE float4 short_products(uint2 upper, uint2 lower, uint2 b, float4 c) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
        : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(b.x), "r"(b.y));
    return c;
}

/// Whether the compiler knows that 11 digits hold these floats, as when they were halves.
KERNLET_INLINE bool is_short(float2 pair) {
#if __has_builtin(__builtin_constant_p)
    const uint x = as_type<uint>(pair.x) & 0x1fff, y = as_type<uint>(pair.y) & 0x1fff;
    return __builtin_constant_p(x) & __builtin_constant_p(y) & ((x | y) == 0);
#else
    return false;
#endif
}

/// Floats as the sums of two of 11 digits, each rounded to nearest.
struct Split {
    uint2 high, low;

    KERNLET_INLINE explicit Split(uint2 bits) {
        split(as_type<float>(bits.x), high.x, low.x);
        split(as_type<float>(bits.y), high.y, low.y);
    }
    static KERNLET_INLINE void split(float value, uint& high, uint& low) {
        // Rounding must not make a finite number infinite, nor a NaN anything else.
        asm("{ .reg .pred p; .reg .b32 size; abs.f32 size, %1; setp.lt.f32 p, size, 0f7f7fe000;"
            "add.rn.f32 %0, %1, 0f80000000; @p add.u32 %0, %0, 0x1000; and.b32 %0, %0, 0xffffe000; "
            "}"
            : "=r"(high)
            : "r"(as_type<uint>(value)));
        low = as_type<uint>(value - as_type<float>(high)) + 0x1000;
    }
};

/// With an infinity among the operands only the large term of a product is right.
KERNLET_INLINE float plus_if_finite(float large, float rest) {
    asm("{ .reg .pred p; .reg .f32 size; abs.f32 size, %1; setp.lt.f32 p, size, 0f7f800000; @p "
        "add.f32 %0, %0, %1; }"
        : "+f"(large)
        : "f"(rest));
    return large;
}

template <class T> KERNLET_INLINE uint2 floats_by_columns(vec<T, 2> b) {
    if constexpr (rank<T> == narrow_rank) {
        return as_type<uint2>(float2(transposed(b)));
    } else {
        return transposed(as_type<uint2>(float2(b)));
    }
}

template <class A, class B> KERNLET_INLINE float2 product(vec<A, 2> a, vec<B, 2> b, float2 c) {
    const uint2 rows = as_type<uint2>(float2(a)), columns = floats_by_columns(b);
    if (is_short(float2(a)) & is_short(float2(b))) {
        const float4 whole = short_products(rows, 0, columns, 0);
        return {c.x + whole.x, c.y + whole.y};
    }
    const Split left(rows);
    // The spare rows gather the small terms.
    float4 parts;
    if constexpr (rank<B> == narrow_rank) {
        parts = short_products(left.high, left.low, columns, 0);
    } else {
        const Split right(columns);
        const float4 small = short_products(0, left.high, right.low, 0);
        parts = short_products(left.high, left.low, right.high, {0, 0, small.z, small.w});
    }
    return {c.x + plus_if_finite(parts.x, parts.z), c.y + plus_if_finite(parts.y, parts.w)};
}

} // namespace __kl::tensor_cores
#endif
