// <metal_math>, at the accuracy of Metal's precise functions.

namespace __kl {
#if KERNLET_CUDA
/// Metal may read a subnormal number as zero, which makes this one instruction, not four.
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
} // namespace metal
