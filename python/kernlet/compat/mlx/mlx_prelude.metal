// The names that a kernel written for mx.fast.metal_kernel may use without declaring them.
// A kernel's header may add overloads, so what is a template in MLX is a template here.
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

// Metal's math functions give a float for a bfloat. MLX's give a bfloat.
#define KERNLET_1(name) \
    inline bfloat name(bfloat x) { return bfloat(name(float(x))); }
#define KERNLET_2(name) \
    inline bfloat name(bfloat x, bfloat y) { return bfloat(name(float(x), float(y))); }
#define KERNLET_3(name) \
    inline bfloat name(bfloat x, bfloat y, bfloat z) { \
        return bfloat(name(float(x), float(y), float(z))); \
    }
#define KERNLET_BFLOAT_MATH \
    KERNLET_1(abs) KERNLET_1(acos) KERNLET_1(acosh) KERNLET_1(asin) KERNLET_1(asinh) \
    KERNLET_1(atan) KERNLET_1(atanh) KERNLET_1(ceil) KERNLET_1(cos) KERNLET_1(cosh) \
    KERNLET_1(cospi) KERNLET_1(exp) KERNLET_1(exp10) KERNLET_1(exp2) KERNLET_1(fabs) \
    KERNLET_1(floor) KERNLET_1(fract) KERNLET_1(log) KERNLET_1(log10) KERNLET_1(log2) \
    KERNLET_1(rint) KERNLET_1(round) KERNLET_1(rsqrt) KERNLET_1(sin) KERNLET_1(sinh) \
    KERNLET_1(sinpi) KERNLET_1(sqrt) KERNLET_1(tan) KERNLET_1(tanh) KERNLET_1(tanpi) \
    KERNLET_1(trunc) \
    KERNLET_2(atan2) KERNLET_2(divide) KERNLET_2(fdim) KERNLET_2(fmax) KERNLET_2(fmin) \
    KERNLET_2(fmod) KERNLET_2(max) KERNLET_2(min) KERNLET_2(pow) KERNLET_2(powr) \
    KERNLET_3(fma) KERNLET_3(fmax3) KERNLET_3(fmedian3) KERNLET_3(fmin3) KERNLET_3(max3) \
    KERNLET_3(median3) KERNLET_3(min3) \
    inline bfloat frexp(bfloat x, thread int& power) { return bfloat(frexp(float(x), power)); } \
    inline bfloat ldexp(bfloat x, int power) { return bfloat(ldexp(float(x), power)); }
namespace metal {
KERNLET_BFLOAT_MATH
namespace fast {
KERNLET_BFLOAT_MATH
}
namespace precise {
KERNLET_BFLOAT_MATH
}
} // namespace metal
#undef KERNLET_BFLOAT_MATH
#undef KERNLET_1
#undef KERNLET_2
#undef KERNLET_3

namespace mlx {
using os_log = metal::os_log;
}

template <typename To, typename From> inline To cast_to(From value) {
    // half and bfloat convert to each other only by way of float.
    return To(conditional_t<is_same_v<From, half> || is_same_v<From, bfloat>, float, From>(value));
}

template <typename T> struct complex_t;
using complex32_t = complex_t<half>;
using complex64_t = complex_t<float>;
template <typename T> static constant constexpr bool is_complex_v = false;
template <typename T> static constant constexpr bool is_complex_v<complex_t<T>> = true;
template <typename From, typename To>
static constant constexpr bool is_lane_convertible_v =
    is_convertible_v<conditional_t<is_same_v<From, bfloat>, float, From>,
                     conditional_t<is_same_v<To, bfloat>, float, To>>;

template <typename T> struct complex_t {
    using value_type = T;
    T real, imag;

    constexpr complex_t() : real(0), imag(0) {}
    constexpr complex_t(T re, T im) : real(re), imag(im) {}
    constexpr complex_t(vec<T, 2> parts) : real(parts.x), imag(parts.y) {}
    template <typename U, enable_if_t<!is_complex_v<U> && is_lane_convertible_v<U, T>, bool> = true>
    constexpr complex_t(U re) : real(T(float(re))), imag(0) {}
    template <typename U>
    constexpr complex_t(complex_t<U> z) : real(T(float(z.real))), imag(T(float(z.imag))) {}

    constexpr operator vec<T, 2>() const { return vec<T, 2>(real, imag); }
    template <typename U, enable_if_t<is_arithmetic_v<U>, bool> = true>
    constexpr operator U() const { return U(float(real)); }
};

// By the bits, so that a subnormal number is true where arithmetic would take it for zero.
template <> inline bool cast_to<bool, float>(float x) { return as_type<uint>(x) << 1 != 0; }
template <> inline bool cast_to<bool, bfloat>(bfloat x) { return as_type<ushort>(x) % 0x8000 != 0; }
template <> inline bool cast_to<bool, complex64_t>(complex64_t z) {
    return (as_type<uint>(z.real) | as_type<uint>(z.imag)) << 1 != 0;
}

template <typename T> constexpr complex_t<T> operator-(complex_t<T> z) {
    return complex_t<T>(T(-z.real), T(-z.imag));
}
template <typename T> constexpr complex_t<T> operator+(complex_t<T> z, complex_t<T> w) {
    return complex_t<T>(T(z.real + w.real), T(z.imag + w.imag));
}
template <typename T> constexpr complex_t<T> operator-(complex_t<T> z, complex_t<T> w) {
    return complex_t<T>(T(z.real - w.real), T(z.imag - w.imag));
}
template <typename T> constexpr complex_t<T> operator*(complex_t<T> z, complex_t<T> w) {
    return complex_t<T>(T(z.real * w.real - z.imag * w.imag), T(z.imag * w.real + z.real * w.imag));
}
template <typename T> constexpr complex_t<T> operator/(complex_t<T> z, complex_t<T> w) {
    // Smith's method: w is divided by its larger part, so that no square overflows or vanishes.
    const float a = float(z.real), b = float(z.imag), c = float(w.real), d = float(w.imag);
    const bool flat = (c < 0 ? -c : c) >= (d < 0 ? -d : d);
    const float slope = (flat ? d : c) / (flat ? c : d);
    const float u = flat ? 1.0f : slope, v = flat ? slope : 1.0f, size = c * u + d * v;
    return complex_t<T>(T((a * u + b * v) / size), T((b * u - a * v) / size));
}
// Part by part, and with the sign of the divisor's part.
template <typename T> constexpr complex_t<T> operator%(complex_t<T> z, complex_t<T> w) {
    float rest[] = {float(z.real), float(z.imag)};
    for (int part = 0; part < 2; ++part) {
        const float divisor = float(part == 0 ? w.real : w.imag);
        if (divisor == 0) { continue; }
        rest[part] -= divisor * float(long(rest[part] / divisor));
        if (divisor < 0 ? rest[part] > 0 : rest[part] < 0) { rest[part] += divisor; }
    }
    return complex_t<T>(T(rest[0]), T(rest[1]));
}
template <typename T>
constexpr thread complex_t<T>& operator+=(thread complex_t<T>& z, complex_t<T> w) {
    return z = complex_t<T>(T(z.real + w.real), T(z.imag + w.imag));
}

template <typename T> constexpr bool operator==(complex_t<T> z, complex_t<T> w) {
    return z.real == w.real && z.imag == w.imag;
}
// By the real parts, and where those tie by the imaginary ones.
#define KERNLET_ORDER(op) \
    template <typename T> constexpr bool operator op(complex_t<T> z, complex_t<T> w) { \
        return z.real == w.real ? z.imag op w.imag : z.real op w.real; \
    }
KERNLET_ORDER(<)
KERNLET_ORDER(>)
KERNLET_ORDER(<=)
KERNLET_ORDER(>=)
#undef KERNLET_ORDER

// With a real number on one side, which has no imaginary zero to change a sign or meet an infinity.
#define KERNLET_WITH_REAL \
    template <typename T, typename U, \
              enable_if_t<!is_complex_v<U> && is_lane_convertible_v<U, T>, bool> = true> \
    constexpr complex_t<T>
KERNLET_WITH_REAL operator+(complex_t<T> z, U x) {
    return complex_t<T>(T(z.real + complex_t<T>(x).real), z.imag);
}
KERNLET_WITH_REAL operator+(U x, complex_t<T> z) {
    return complex_t<T>(T(complex_t<T>(x).real + z.real), z.imag);
}
KERNLET_WITH_REAL operator-(complex_t<T> z, U x) {
    return complex_t<T>(T(z.real - complex_t<T>(x).real), z.imag);
}
KERNLET_WITH_REAL operator-(U x, complex_t<T> z) {
    return complex_t<T>(T(complex_t<T>(x).real - z.real), T(-z.imag));
}
KERNLET_WITH_REAL operator/(U x, complex_t<T> z) { return complex_t<T>(x) / z; }
#undef KERNLET_WITH_REAL

// MLX has none of these, so a header may define its own. Parameters of any type make each the last
// choice of overload resolution.
template <typename Z, typename W, enable_if_t<is_complex_v<Z> && is_same_v<Z, W>, bool> = true>
constexpr bool operator!=(Z z, W w) { return z.real != w.real || z.imag != w.imag; }
template <typename Z, typename U, enable_if_t<is_complex_v<Z> && is_arithmetic_v<U>, bool> = true>
constexpr Z operator*(Z z, U x) {
    return Z(complex64_t(float(z.real) * float(x), float(z.imag) * float(x)));
}
template <typename U, typename Z, enable_if_t<is_arithmetic_v<U> && is_complex_v<Z>, int> = 0>
constexpr Z operator*(U x, Z z) { return z * x; }
template <typename Z, typename U, enable_if_t<is_complex_v<Z> && is_arithmetic_v<U>, bool> = true>
constexpr Z operator/(Z z, U x) {
    return Z(complex64_t(float(z.real) / float(x), float(z.imag) / float(x)));
}
template <typename Z, typename U, enable_if_t<is_complex_v<Z> && is_arithmetic_v<U>, bool> = true>
constexpr thread Z& operator+=(thread Z& z, U x) { return z = z + x; }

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
    for (int axis = ndim; axis-- > 0 && index > 0; index /= shape[axis]) {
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
    int dim;
    Index index = 0, offset = 0;

    LoopedElemToLoc(int axes) : dim(axes) {}
    void next(int steps, const constant int* shape, const constant long* strides) {
        index += steps;
        const bool one_axis = Dimensions == 1 && (dim == 1 || !General);
        offset = one_axis ? index * Index(strides[0])
                          : elem_to_loc<Index>(index, shape, strides, dim);
    }
    void next(const constant int* shape, const constant long* strides) { next(1, shape, strides); }
    Index location() { return offset; }
};

template <typename T, typename U> inline T ceildiv(T count, U size) {
    return (count + size - 1) / size;
}

inline float log1p(float x) {
    const float sum = 1 + x;
    if (sum == 1) { return x; }
    // The second term restores what the addition rounded away.
    return sum > 0 && isfinite(sum) ? precise::log(sum) + (x - (sum - 1)) / sum : precise::log(sum);
}
// A bfloat gives a bfloat, and any other number a float.
template <typename T, enable_if_t<is_arithmetic_v<T> && is_scalar_v<T>, bool> = true>
inline conditional_t<is_same_v<T, bfloat>, bfloat, float> log1p(T x) {
    return conditional_t<is_same_v<T, bfloat>, bfloat, float>(log1p(float(x)));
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
#undef KERNLET_COMPLEX_SHUFFLE

// Group g holds the rows from offsets[g] to the next offset, or to `total`, and is cut into tiles
// of up to `Height` rows. Finds tile number `tile` of them all, if there are so many.
template <int Height>
METAL_FUNC bool schedule_row_tile(const device int* offsets, int groups, int total, int tile,
                                  uint /*lane*/, thread int& row, thread int& group,
                                  thread short& rows) {
    for (int g = 0; g < groups; ++g) {
        const int size = (g + 1 < groups ? offsets[g + 1] : total) - offsets[g];
        if (tile * Height < size) {
            group = g;
            row = offsets[g] + tile * Height;
            rows = short(min(Height, size - tile * Height));
            return true;
        }
        tile -= ceildiv(size, Height);
    }
    return false;
}
