// <metal_math>, at the accuracy of Metal's precise functions.

namespace __kl {
#if KERNLET_CUDA
/// Counts a denormal x as 0, as Metal and WGSL allow. Caring for it takes three more instructions.
KERNLET_INLINE float reciprocal_root(float x) {
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
KERNLET_INLINE float sine_of_turns(float x) { return ::sinpif(x); }
KERNLET_INLINE float cosine_of_turns(float x) { return ::cospif(x); }
KERNLET_INLINE float power_of_ten(float x) { return ::exp10f(x); }
#else
KERNLET_INLINE float reciprocal_root(float x) { return 1 / __builtin_sqrtf(x); }
/// sin(pi * x), exactly 0 at whole numbers.
KERNLET_INLINE float sine_of_turns(double x) {
    const double whole = __builtin_rint(x), sine = __builtin_sin((x - whole) * 3.141592653589793);
    return __builtin_rint(whole / 2) * 2 == whole ? sine : -sine;
}
KERNLET_INLINE float cosine_of_turns(float x) {
    return sine_of_turns(0.5 - (x - 2 * __builtin_rint(x / 2.0)));
}
KERNLET_INLINE float power_of_ten(float x) { return __builtin_powf(10, x); }
#endif

/// x - floor(x), kept below 1 in the type T. A NaN stays one.
template <class T> KERNLET_INLINE T fraction(T x) {
    constexpr float below_one = is_same_v<T, half> ? 0x1.ffcp-1f : 0x1.fffffep-1f;
    const float rest = float(x) - KERNLET_LIBM(floor)(x);
    return rest > below_one ? below_one : rest;
}

template <class T> KERNLET_INLINE T fused(T x, T y, T z) {
#if KERNLET_HALF_INSTRUCTIONS
    if constexpr (is_same_v<T, half>) {
        asm("fma.rn.f16 %0, %1, %2, %0;" : "+h"(z.bits) : "h"(x.bits), "h"(y.bits));
        return z;
    }
#endif
    return KERNLET_LIBM(fma)(x, y, z);
}

template <class T> KERNLET_INLINE T next_after(T x, T toward) {
    if constexpr (rank<T> == float_rank) {
        return KERNLET_LIBM(nextafter)(x, toward);
    } else if (x != x || toward != toward || x == toward) {
        return x == toward ? toward : x + toward;
    } else if (x == 0) {
        return x.from_bits((toward.bits & 0x8000) | 1);
    } else {
        return x.from_bits(x.bits + ((x < toward) == (x > 0) ? 1 : -1));
    }
}
} // namespace __kl

namespace metal {
#define KERNLET_FROM_LIBM_1(name) KERNLET_FUNCTION(1, name, KERNLET_LIBM(name)(x))
#define KERNLET_FROM_LIBM_2(name) KERNLET_FUNCTION(2, name, KERNLET_LIBM(name)(x, y))
KERNLET_FROM_LIBM_1(acos)
KERNLET_FROM_LIBM_1(acosh)
KERNLET_FROM_LIBM_1(asin)
KERNLET_FROM_LIBM_1(asinh)
KERNLET_FROM_LIBM_1(atan)
KERNLET_FROM_LIBM_1(atanh)
KERNLET_FROM_LIBM_1(ceil)
KERNLET_FROM_LIBM_1(cos)
KERNLET_FROM_LIBM_1(cosh)
KERNLET_FROM_LIBM_1(fabs)
KERNLET_FROM_LIBM_1(floor)
KERNLET_FROM_LIBM_1(log10)
KERNLET_FROM_LIBM_1(rint)
KERNLET_FROM_LIBM_1(round)
KERNLET_FROM_LIBM_1(sin)
KERNLET_FROM_LIBM_1(sinh)
KERNLET_FROM_LIBM_1(sqrt)
KERNLET_FROM_LIBM_1(tan)
KERNLET_FROM_LIBM_1(trunc)
KERNLET_FROM_LIBM_2(atan2)
KERNLET_FROM_LIBM_2(copysign)
KERNLET_FROM_LIBM_2(fdim)
KERNLET_FROM_LIBM_2(fmod)
KERNLET_FROM_LIBM_2(pow)

KERNLET_FUNCTION(1, exp, KERNLET_EXPONENTIAL(exp)(x))
KERNLET_FUNCTION(1, exp2, KERNLET_EXPONENTIAL(exp2)(x))
KERNLET_FUNCTION(1, log, KERNLET_EXPONENTIAL(log)(x))
KERNLET_FUNCTION(1, log2, KERNLET_EXPONENTIAL(log2)(x))
KERNLET_FUNCTION(1, tanh, KERNLET_EXPONENTIAL(tanh)(x))

KERNLET_FUNCTION(1, cospi, __kl::cosine_of_turns(x))
KERNLET_FUNCTION(1, exp10, __kl::power_of_ten(x))
KERNLET_FUNCTION(1, rsqrt, __kl::reciprocal_root(x))
KERNLET_FUNCTION(1, sinpi, __kl::sine_of_turns(x))
KERNLET_FUNCTION(1, tanpi, sinpi(x) / cospi(x))
KERNLET_FUNCTION(2, divide, x / y)
KERNLET_FUNCTION(2, fmax, max(x, y))
KERNLET_FUNCTION(2, fmin, min(x, y))
KERNLET_FUNCTION(2, powr, x < 0 ? NAN : pow(x, y))
KERNLET_FUNCTION(3, fmax3, max3(x, y, z))
KERNLET_FUNCTION(3, fmedian3, median3(x, y, z))
KERNLET_FUNCTION(3, fmin3, min3(x, y, z))

// These cannot go through float: their result depends on the type's own precision.
KERNLET_INLINE float fract(float x) { return __kl::fraction(x); }
KERNLET_INLINE half fract(half x) { return __kl::fraction(x); }
KERNLET_LANEWISE(fract, floating_t, fract)
KERNLET_INLINE float fma(float x, float y, float z) { return __kl::fused(x, y, z); }
KERNLET_INLINE half fma(half x, half y, half z) { return __kl::fused(x, y, z); }
KERNLET_LANEWISE(fma, floating_t, fma)
KERNLET_LANEWISE(nextafter, common_t, __kl::next_after)

KERNLET_INLINE float ldexp(float x, int exponent) { return KERNLET_LIBM(ldexp)(x, exponent); }
KERNLET_INLINE half ldexp(half x, int exponent) { return ldexp(float(x), exponent); }
template <class T, int N, bool P, class E>
KERNLET_INLINE vec<T, N> ldexp(__kl::vector<T, N, P> x, E exponent) {
    return __kl::each<vec<T, N>>([](T p, int e) { return ldexp(p, e); }, x, vec<int, N>(exponent));
}
KERNLET_INLINE float frexp(float x, int& exponent) { return KERNLET_LIBM(frexp)(x, &exponent); }
KERNLET_INLINE half frexp(half x, int& exponent) { return frexp(float(x), exponent); }
template <class T, int N, bool P>
KERNLET_INLINE vec<T, N> frexp(__kl::vector<T, N, P> x, vec<int, N>& exponent) {
    for (int i = 0; i < N; ++i) {
        x[i] = frexp(x[i], exponent[i]);
    }
    return x;
}
template <class A, class R = __kl::floating_t<A>> KERNLET_INLINE __kl::like<R, int> ilogb(A x) {
    const auto lane = [](float p) { return p == 0 || p != p ? INT_MIN : KERNLET_LIBM(ilogb)(p); };
    return __kl::each<__kl::like<R, int>>(lane, R(x));
}
template <class A, class R> KERNLET_INLINE __kl::common_t<R> modf(A x, R& whole) {
    whole = trunc(R(x));
    return copysign(select(R(x) - whole, R(0), isinf(whole)), whole);
}
template <class A, class R> KERNLET_INLINE __kl::floating_t<R> sincos(A x, R& cosine) {
    cosine = cos(R(x));
    return sin(R(x));
}
} // namespace metal
