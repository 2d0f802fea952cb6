// The names that a kernel written for mx.fast.metal_kernel may use without declaring them.
#pragma once

#include <metal_stdlib>
using namespace metal;

using float16_t = half;
using bfloat16_t = bfloat;

#define MTL_CONST constant
#define MLX_MTL_PRAGMA_UNROLL _Pragma("clang loop unroll(full)")
#define instantiate_kernel(name, function, ...) \
    template [[host_name(name)]] [[kernel]] decltype(function<__VA_ARGS__>) function<__VA_ARGS__>;

static constant constexpr int MAX_REDUCE_SPECIALIZED_DIMS = 4, REDUCE_N_READS = 4, REDUCE_N_WRITES = 4;
static constant constexpr int SOFTMAX_N_READS = 4, RMS_N_READS = 4, RMS_LOOPED_LIMIT = 4096;

inline ushort bfloat16_to_uint16(bfloat number) { return as_type<ushort>(number); }
inline bfloat uint16_to_bfloat16(ushort bits) { return as_type<bfloat>(bits); }

template <typename T> struct complex_t {
    using value_type = T;
    T real, imag;

    constexpr complex_t() : real(0), imag(0) {}
    constexpr complex_t(T re, T im) : real(re), imag(im) {}
    constexpr complex_t(vec<T, 2> parts) : real(parts.x), imag(parts.y) {}
    template <typename U, enable_if_t<is_arithmetic_v<U>, bool> = true>
    constexpr complex_t(U re) : real(T(re)), imag(0) {}
    template <typename U>
    constexpr complex_t(complex_t<U> other) : real(T(other.real)), imag(T(other.imag)) {}

    constexpr operator vec<T, 2>() const { return vec<T, 2>(real, imag); }
    template <typename U, enable_if_t<is_arithmetic_v<U>, bool> = true>
    constexpr operator U() const { return U(real); }

    friend constexpr complex_t operator-(complex_t z) { return complex_t(-z.real, -z.imag); }
    friend constexpr complex_t operator+(complex_t z, complex_t w) {
        return complex_t(z.real + w.real, z.imag + w.imag);
    }
    friend constexpr complex_t operator-(complex_t z, complex_t w) { return z + -w; }
    friend constexpr complex_t operator*(complex_t z, complex_t w) {
        return complex_t(z.real * w.real - z.imag * w.imag, z.imag * w.real + z.real * w.imag);
    }
    friend constexpr complex_t operator/(complex_t z, complex_t w) {
        const complex_t top = z * complex_t(w.real, -w.imag);
        const T bottom = w.real * w.real + w.imag * w.imag;
        return complex_t(top.real / bottom, top.imag / bottom);
    }
    friend constexpr bool operator==(complex_t z, complex_t w) {
        return z.real == w.real && z.imag == w.imag;
    }
    friend constexpr bool operator!=(complex_t z, complex_t w) { return !(z == w); }
    // By the real parts, and where those tie by the imaginary ones.
    friend constexpr bool operator<(complex_t z, complex_t w) {
        return z.real == w.real ? z.imag < w.imag : z.real < w.real;
    }
    friend constexpr bool operator>(complex_t z, complex_t w) { return w < z; }
    friend constexpr bool operator<=(complex_t z, complex_t w) { return z < w || z == w; }
    friend constexpr bool operator>=(complex_t z, complex_t w) { return w <= z; }
    constexpr thread complex_t& operator+=(complex_t w) { return *this = *this + w; }
};

// Without these, a real number on one side could as well make the other side real.
#define KERNLET_WITH_REAL(op) \
    template <typename T, typename U, enable_if_t<is_arithmetic_v<U>, bool> = true> \
    constexpr auto operator op(complex_t<T> z, U x) { return z op complex_t<T>(x); } \
    template <typename T, typename U, enable_if_t<is_arithmetic_v<U>, bool> = true> \
    constexpr auto operator op(U x, complex_t<T> z) { return complex_t<T>(x) op z; }
KERNLET_WITH_REAL(+)
KERNLET_WITH_REAL(-)
KERNLET_WITH_REAL(*)
KERNLET_WITH_REAL(/)

using complex32_t = complex_t<half>;
using complex64_t = complex_t<float>;
template <typename T> static constant constexpr bool is_complex_v = false;
template <typename T> static constant constexpr bool is_complex_v<complex_t<T>> = true;

template <typename T> struct Limits {
    static constant constexpr bool infinite = numeric_limits<T>::has_infinity;
    static constant constexpr T finite_max = numeric_limits<T>::max();
    static constant constexpr T finite_min = numeric_limits<T>::lowest();
    static constant constexpr T max = infinite ? numeric_limits<T>::infinity() : finite_max;
    static constant constexpr T min = infinite ? T(-numeric_limits<T>::infinity()) : finite_min;
};
template <typename T> struct Limits<complex_t<T>> {
    static constant constexpr complex_t<T> max = complex_t<T>(Limits<T>::max, Limits<T>::max);
    static constant constexpr complex_t<T> min = complex_t<T>(Limits<T>::min, Limits<T>::min);
};

template <typename T> struct WorkPerThread {
    static constant constexpr int n = 8 / sizeof(T);
};
template <bool First, typename T, typename U> struct ConditionalType {
    using type = conditional_t<First, T, U>;
};

// Where element `index` of an array in row order lies, under these strides.
template <typename Index = long>
METAL_FUNC Index elem_to_loc(Index index, const constant int* shape, const constant long* strides,
                             int ndim) {
    Index place = 0;
    for (int axis = ndim; axis-- > 0; index /= shape[axis]) {
        place += index % shape[axis] * Index(strides[axis]);
    }
    return place;
}

template <typename Index = long>
METAL_FUNC Index elem_to_loc_1(uint at, const constant long& stride) {
    return Index(at) * Index(stride);
}
template <typename Index = long>
METAL_FUNC Index elem_to_loc_2(uint2 at, const constant long* strides) {
    return elem_to_loc_1<Index>(at.y, strides[0]) + elem_to_loc_1<Index>(at.x, strides[1]);
}
template <typename Index = long>
METAL_FUNC Index elem_to_loc_3(uint3 at, const constant long* strides) {
    return elem_to_loc_1<Index>(at.z, strides[0]) + elem_to_loc_2<Index>(at.xy, strides + 1);
}

// x is on the last axis and y on the one before it. z runs through all the others.
template <typename Index = long>
METAL_FUNC Index elem_to_loc(uint3 at, const constant int* shape, const constant long* strides,
                             int ndim) {
    return elem_to_loc<Index>(Index(at.z), shape, strides, ndim - 2) +
           elem_to_loc_2<Index>(at.xy, strides + (ndim - 2));
}
template <typename Index = long>
METAL_FUNC vec<Index, 2> elem_to_loc_2_nd(uint3 at, const constant int* shape,
                                          const constant long* a, const constant long* b, int ndim) {
    return vec<Index, 2>(elem_to_loc<Index>(at, shape, a, ndim),
                         elem_to_loc<Index>(at, shape, b, ndim));
}
template <typename Index = long>
METAL_FUNC vec<Index, 3> elem_to_loc_3_nd(uint3 at, const constant int* shape,
                                          const constant long* a, const constant long* b,
                                          const constant long* c, int ndim) {
    return vec<Index, 3>(elem_to_loc_2_nd<Index>(at, shape, a, b, ndim),
                         elem_to_loc<Index>(at, shape, c, ndim));
}

// Walks through an array in row order.
template <int Dimensions, typename Index = size_t, bool General = true> struct LoopedElemToLoc {
    int ndim;
    Index index = 0, offset = 0;

    LoopedElemToLoc(int axes) : ndim(axes) {}
    void next(int steps, const constant int* shape, const constant long* strides) {
        index += steps;
        offset = ndim == 1 || !General ? index * Index(strides[0])
                                       : elem_to_loc<Index>(index, shape, strides, ndim);
    }
    void next(const constant int* shape, const constant long* strides) { next(1, shape, strides); }
    Index location() { return offset; }
};

template <typename T, typename U> inline T ceildiv(T count, U size) {
    return (count + size - 1) / size;
}
template <typename To, typename From> inline To cast_to(From value) { return To(value); }

inline float log1p(float x) {
    // The second term restores what the addition rounded away.
    const float sum = 1 + x;
    return sum > 0 && isfinite(sum) ? precise::log(sum) + (x - (sum - 1)) / sum : precise::log(sum);
}
template <typename T, enable_if_t<is_same_v<T, bfloat>, bool> = true> inline T log1p(T x) {
    return T(log1p(float(x)));
}

inline float hypot(float x, float y) {
    // Scaled by a power of two, so that the squares neither overflow nor vanish.
    const float size = fmax(fabs(x), fabs(y));
    const float scale = size > 1e18f ? 0x1p70f : size < 1e-18f ? 0x1p-90f : 1.0f;
    const float2 sides = float2(x, y) / scale;
    return isinf(size) ? size : precise::sqrt(dot(sides, sides)) * scale;
}

inline complex64_t log1p(complex64_t z) {
    // Near 0, |1 + z|^2 - 1 keeps the bits that 1 + z would lose.
    const float size = fmax(fabs(z.real), fabs(z.imag));
    return complex64_t(size < 0.5f ? log1p(z.real * (2 + z.real) + z.imag * z.imag) / 2
                                   : precise::log(hypot(1 + z.real, z.imag)),
                       precise::atan2(z.imag, 1 + z.real));
}

inline complex64_t simd_shuffle_and_fill_up(complex64_t z, complex64_t filling, ushort delta) {
    return complex64_t(metal::simd_shuffle_and_fill_up(z.real, filling.real, delta),
                       metal::simd_shuffle_and_fill_up(z.imag, filling.imag, delta));
}
#define KERNLET_COMPLEX_SHUFFLE(name) \
    inline complex64_t name(complex64_t z, ushort lane) { \
        return complex64_t(metal::name(z.real, lane), metal::name(z.imag, lane)); \
    }
KERNLET_COMPLEX_SHUFFLE(simd_shuffle)
KERNLET_COMPLEX_SHUFFLE(simd_shuffle_up)
KERNLET_COMPLEX_SHUFFLE(simd_shuffle_down)
