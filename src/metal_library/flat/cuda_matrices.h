// Cooperative matrices on an NVIDIA GPU: its tensor cores, or shuffles where it lacks a shape.
// compiler/flat/flatten/matrices.cpp says which lane holds what.

// Set lower, this has a new GPU run the code for an old one.
#ifndef KERNLET_MATRIX_ARCH
#define KERNLET_MATRIX_ARCH __CUDA_ARCH__
#endif

namespace kernlet::flat {

KERNLET_INLINE u32 warp_lane() {
    u32 lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

// Each loads two or four tiles of 16-bit elements from group memory. Lane `l` names line `l % 8` of
// tile `l / 8`.
#if KERNLET_MATRIX_ARCH >= 750
#define KERNLET_TILES(name, turned, modifier)                                                      \
    template <class Tiles> KERNLET_INLINE Tiles name(const u8* line) {                             \
        const u32 address = __cvta_generic_to_shared(line);                                        \
        Tiles x;                                                                                   \
        if constexpr (sizeof x.at == 8) {                                                          \
            asm volatile("ldmatrix.sync.aligned.m8n8.x2" modifier ".shared.b16 {%0, %1}, [%2];"    \
                         : "=r"(x.at[0]), "=r"(x.at[1])                                            \
                         : "r"(address)                                                            \
                         : "memory");                                                              \
        } else {                                                                                   \
            asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier                                  \
                         ".shared.b16 {%0, %1, %2, %3}, [%4];"                                     \
                         : "=r"(x.at[0]), "=r"(x.at[1]), "=r"(x.at[2]), "=r"(x.at[3])              \
                         : "r"(address)                                                            \
                         : "memory");                                                              \
        }                                                                                          \
        return x;                                                                                  \
    }
#else
#define KERNLET_TILES(name, turned, modifier)                                                      \
    template <class Tiles> KERNLET_INLINE Tiles name(const u8* line) {                             \
        const u32 major = warp_lane() / 4, minor = warp_lane() % 4 * 2;                            \
        Tiles x{};                                                                                 \
        for (u32 i = 0; i < sizeof x.at / 2; ++i) {                                                \
            const u64 from =                                                                       \
                __shfl_sync(~0u, u64(line), i / 2 * 8 + (turned ? minor + i % 2 : major));         \
            x.at[i / 2] |= u32(((const u16*)from)[turned ? major : minor + i % 2]) << i % 2 * 16;  \
        }                                                                                          \
        return x;                                                                                  \
    }
#endif
KERNLET_TILES(matrix_tiles, false, "")
KERNLET_TILES(matrix_tiles_turned, true, ".trans")

/// Adds to 16 x 8 sums what one register of each lane holds of a's upper rows, of its lower rows
/// and of b. `Dot` multiplies the elements of two registers.
template <class Dot, class Sum, class Word>
KERNLET_INLINE Many<Sum, 4> by_shuffles(Word upper, Word lower, Word b, Many<Sum, 4> sums) {
    const u32 row = warp_lane() / 4, column = warp_lane() % 4 * 2;
    for (u32 step = 0; step < 4; ++step) {
        const Word left[] = {__shfl_sync(~0u, upper, 4 * row + step),
                             __shfl_sync(~0u, lower, 4 * row + step)};
        const Word right[] = {__shfl_sync(~0u, b, 4 * column + step),
                              __shfl_sync(~0u, b, 4 * column + 4 + step)};
        for (u32 i = 0; i < 4; ++i) {
            sums.at[i] = Dot::template of<Word, Sum>(left[i / 2], right[i % 2], sums.at[i]);
        }
    }
    return sums;
}

#define KERNLET_DOT_OF(name, ...)                                                                  \
    struct name {                                                                                  \
        template <class Word, class Sum> static KERNLET_INLINE Sum of(Word a, Word b, Sum c) {     \
            return __VA_ARGS__;                                                                    \
        }                                                                                          \
    };
KERNLET_DOT_OF(Floats, c + a * b)
KERNLET_DOT_OF(Halves, c + from_half::of<f32>(a) * from_half::of<f32>(b) +
                           from_half::of<f32>(a >> 16) * from_half::of<f32>(b >> 16))
KERNLET_DOT_OF(Brains, c + as<f32>(a << 16) * as<f32>(b << 16) +
                           as<f32>(a >> 16 << 16) * as<f32>(b >> 16 << 16))
KERNLET_DOT_OF(SignedBytes, c + dot_signed::of<u32>(a, b))
KERNLET_DOT_OF(UnsignedBytes, c + dot_unsigned::of<u32>(a, b))

#if KERNLET_MATRIX_ARCH >= 800
#define KERNLET_PRODUCT(name, Sum, Dot, kind, shape, types)                                        \
    template <u32>                                                                                 \
    KERNLET_INLINE Many<Sum, 4> name(u32 a0, u32 a1, u32 a2, u32 a3, u32 b0, u32 b1, Sum c0,       \
                                     Sum c1, Sum c2, Sum c3) {                                     \
        asm volatile("mma.sync.aligned." shape ".row.col." types                                   \
                     " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"            \
                     : "+" kind(c0), "+" kind(c1), "+" kind(c2), "+" kind(c3)                      \
                     : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));                      \
        return {c0, c1, c2, c3};                                                                   \
    }
#else
#define KERNLET_PRODUCT(name, Sum, Dot, kind, shape, types)                                        \
    template <u32>                                                                                 \
    KERNLET_INLINE Many<Sum, 4> name(u32 a0, u32 a1, u32 a2, u32 a3, u32 b0, u32 b1, Sum c0,       \
                                     Sum c1, Sum c2, Sum c3) {                                     \
        return by_shuffles<Dot>(a2, a3, b1,                                                        \
                                by_shuffles<Dot>(a0, a1, b0, Many<Sum, 4>{c0, c1, c2, c3}));       \
    }
#endif
KERNLET_PRODUCT(matrix_bf16, f32, Brains, "f", "m16n8k16", "f32.bf16.bf16.f32")
KERNLET_PRODUCT(matrix_s8, u32, SignedBytes, "r", "m16n8k32", "s32.s8.s8.s32")
KERNLET_PRODUCT(matrix_u8, u32, UnsignedBytes, "r", "m16n8k32", "s32.u8.u8.s32")
#if KERNLET_MATRIX_ARCH != 750
KERNLET_PRODUCT(matrix_f16, f32, Halves, "f", "m16n8k16", "f32.f16.f16.f32")
#else
// Turing takes half as many steps at once.
template <u32>
KERNLET_INLINE Many<f32, 4> matrix_f16(u32 a0, u32 a1, u32 a2, u32 a3, u32 b0, u32 b1, f32 c0,
                                       f32 c1, f32 c2, f32 c3) {
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, "
                 "{%8}, {%0, %1, %2, %3};"
                 "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%6, %7}, "
                 "{%9}, {%0, %1, %2, %3};"
                 : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
                 : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
    return {c0, c1, c2, c3};
}
#endif

/// With sums of float16, two in a register.
template <u32>
KERNLET_INLINE Many<u32, 2> matrix_f16_short(u32 a0, u32 a1, u32 a2, u32 a3, u32 b0, u32 b1, u32 c0,
                                             u32 c1) {
#if KERNLET_MATRIX_ARCH >= 800
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, "
                 "{%6, %7}, {%0, %1};"
                 : "+r"(c0), "+r"(c1)
                 : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
    return {c0, c1};
#else
    const auto sums =
        matrix_f16<0>(a0, a1, a2, a3, b0, b1, from_half::of<f32>(c0), from_half::of<f32>(c0 >> 16),
                      from_half::of<f32>(c1), from_half::of<f32>(c1 >> 16));
    return {to_half::of<u32>(sums.at[0]) | to_half::of<u32>(sums.at[1]) << 16,
            to_half::of<u32>(sums.at[2]) | to_half::of<u32>(sums.at[3]) << 16};
#endif
}

/// Tensor cores would round float32 to 11 digits. Here a pair of elements takes two operands.
template <u32, class... Floats32> KERNLET_INLINE Many<f32, 4> matrix_f32(Floats32... operands) {
    const f32 x[] = {operands...};
    Many<f32, 4> sums{x[12], x[13], x[14], x[15]};
#pragma unroll
    for (u32 i = 0; i < 4; ++i) {
        sums = by_shuffles<Floats>(x[i / 2 * 4 + i % 2], x[i / 2 * 4 + i % 2 + 2], x[8 + i], sums);
    }
    return sums;
}

} // namespace kernlet::flat
