// half and bfloat. They are classes because no 16-bit float is built into NVRTC.

namespace __kl {
KERNLET_INLINE constexpr bool compiling() { return __builtin_is_constant_evaluated(); }

namespace values {
struct binary16 {
    /// Rounds to nearest, ties to even. It has no branch, so a loop over it can vectorize.
    static KERNLET_INLINE constexpr ushort narrow_in_software(float value) {
        const uint bits = as_type<uint>(value), magnitude = bits & 0x7fffffff;
        const uint normal = (magnitude - (112u << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
        const uint small = magnitude < 113u << 23 ? magnitude : 0;
        // One unit in the last place of 0.5 is the smallest half, so the addition does the
        // rounding.
        const uint subnormal = as_type<uint>(as_type<float>(small) + 0.5f) - as_type<uint>(0.5f);
        const uint finite = magnitude < 113u << 23 ? subnormal : normal;
        const uint special = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
        return (bits >> 16 & 0x8000) | (magnitude >= 143u << 23 ? special : finite);
    }
    static KERNLET_INLINE constexpr float widen_in_software(ushort bits) {
        const uint magnitude = bits & 0x7fff;
        const uint normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 224u << 23 : 112u << 23);
        const uint subnormal = as_type<uint>(float(int(magnitude)) * 0x1p-24f);
        return as_type<float>((bits & 0x8000u) << 16 | (magnitude < 0x400 ? subnormal : normal));
    }
#if KERNLET_CUDA
    static KERNLET_INLINE ushort narrow(float value) {
        ushort bits;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
        return bits;
    }
    static KERNLET_INLINE float widen(ushort bits) {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
#if KERNLET_MATRIX_LANES
        __builtin_assume((as_type<uint>(value) & 0x1fff) == 0); // for tensor_cores.h
#endif
        return value;
    }
#elif defined(__aarch64__) || defined(__F16C__)
    static KERNLET_INLINE ushort narrow(float value) {
        const __fp16 rounded = value;
        return __builtin_bit_cast(ushort, rounded);
    }
    static KERNLET_INLINE float widen(ushort bits) { return __builtin_bit_cast(__fp16, bits); }
#else
    static KERNLET_INLINE ushort narrow(float value) { return narrow_in_software(value); }
    static KERNLET_INLINE float widen(ushort bits) { return widen_in_software(bits); }
#endif
};

struct brain16 {
    static KERNLET_INLINE constexpr ushort narrow_in_software(float value) {
        const uint bits = as_type<uint>(value);
        return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }
    static KERNLET_INLINE constexpr float widen_in_software(ushort bits) {
        return as_type<float>(uint(bits) << 16);
    }
    static KERNLET_INLINE ushort narrow(float value) {
#if KERNLET_CUDA && __CUDA_ARCH__ >= 800
        ushort bits;
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
        return bits;
#else
        return narrow_in_software(value);
#endif
    }
    static KERNLET_INLINE float widen(ushort bits) { return widen_in_software(bits); }
};

template <class Format> struct narrow_float {
    ushort bits;

    narrow_float() = default;
    narrow_float(const narrow_float&) = default;
    template <class T, enable_if_t<rank<T> == integer_rank || rank<T> >= float_rank, int> = 0>
    KERNLET_INLINE constexpr narrow_float(T value)
        : bits(compiling() ? Format::narrow_in_software(float(value))
                           : Format::narrow(float(value))) {}
    /// From the other format, and from a user's class that converts to float.
    template <class T, enable_if_t<__is_class(T) && !is_same_v<T, narrow_float>, int> = 0,
              class = decltype(float(metal::declval<T>()))>
    KERNLET_INLINE constexpr explicit narrow_float(T value) : narrow_float(float(value)) {}

    // Assigning to a temporary, such as a lane of a swizzle that was read, must not compile.
    narrow_float& operator=(const narrow_float&) & = default;
    template <class T, enable_if_t<__is_class(T) && !is_same_v<T, narrow_float>, int> = 0,
              class = decltype(float(metal::declval<T>()))>
    KERNLET_INLINE constexpr narrow_float& operator=(T value) & {
        return *this = narrow_float(value);
    }

    KERNLET_INLINE constexpr operator float() const {
        return compiling() ? Format::widen_in_software(bits) : Format::widen(bits);
    }

    static KERNLET_INLINE constexpr narrow_float from_bits(ushort bits) {
        narrow_float value{};
        value.bits = bits;
        return value;
    }
};
} // namespace values

/// Whether converting NaN to T would give something other than Metal's 0.
template <class T, bool = rank<T> == integer_rank> constexpr bool mishandles_nan = false;
template <class T>
constexpr bool mishandles_nan<T, true> =
    !is_same_v<T, bool> && !__is_enum(T) && (KERNLET_CPU || sizeof(T) == 8);

template <class T> KERNLET_INLINE constexpr T zero_if_nan(T value) {
    return value == value ? value : 0;
}
template <class T, class From> KERNLET_INLINE constexpr T convert(From from) {
    if constexpr (mishandles_nan<T> && (rank<From> == narrow_rank || rank<From> == float_rank)) {
        return T(zero_if_nan<float>(from));
    } else {
        return T(from);
    }
}
} // namespace __kl

namespace __types {
using half = __kl::narrow_float<__kl::binary16>;
using bfloat = __kl::narrow_float<__kl::brain16>;
} // namespace __types
