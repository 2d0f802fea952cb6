// <metal_math>, at the accuracy of Metal's precise functions.

namespace __kl {
/// sin(pi * x), exactly 0 at whole numbers.
KERNLET_INLINE float sine_of_turns(float x) {
    const float whole = intrinsic::rint(x), sine = intrinsic::sin((x - whole) * M_PI_F);
    return intrinsic::rint(whole / 2) * 2 == whole ? sine : -sine;
}
KERNLET_INLINE float cosine_of_turns(float x) {
    return sine_of_turns(0.5f - intrinsic::fabs(x - 2 * intrinsic::rint(x / 2)));
}
KERNLET_INLINE float with_sign_of(float x, float y) {
    return as_type<float>(magnitude_bits(x) | (as_type<uint>(y) & 0x80000000));
}
/// Ties go away from zero. The float below one half keeps a sum from rounding up to the next tie.
KERNLET_INLINE float nearest(float x) {
    return intrinsic::trunc(x + with_sign_of(0x1.fffffep-2f, x));
}
} // namespace __kl

namespace metal {
#define KERNLET_INTRINSIC_1(name) KERNLET_FUNCTION(1, name, __kl::intrinsic::name(x))
#define KERNLET_INTRINSIC_2(name) KERNLET_FUNCTION(2, name, __kl::intrinsic::name(x, y))
KERNLET_INTRINSIC_1(acos)
KERNLET_INTRINSIC_1(acosh)
KERNLET_INTRINSIC_1(asin)
KERNLET_INTRINSIC_1(asinh)
KERNLET_INTRINSIC_1(atan)
KERNLET_INTRINSIC_1(atanh)
KERNLET_INTRINSIC_1(ceil)
KERNLET_INTRINSIC_1(cos)
KERNLET_INTRINSIC_1(cosh)
KERNLET_INTRINSIC_1(fabs)
KERNLET_INTRINSIC_1(floor)
KERNLET_INTRINSIC_1(rint)
KERNLET_INTRINSIC_1(sin)
KERNLET_INTRINSIC_1(sinh)
KERNLET_INTRINSIC_1(sqrt)
KERNLET_INTRINSIC_1(tan)
KERNLET_INTRINSIC_1(trunc)
KERNLET_INTRINSIC_2(atan2)
KERNLET_INTRINSIC_2(fmod)
KERNLET_INTRINSIC_2(pow)

KERNLET_INTRINSIC_1(exp)
KERNLET_INTRINSIC_1(exp2)
KERNLET_INTRINSIC_1(log)
KERNLET_INTRINSIC_1(log2)
KERNLET_INTRINSIC_1(tanh)

KERNLET_FUNCTION(1, log10, log(x) * M_LOG10E_F)
KERNLET_FUNCTION(1, round, __kl::nearest(x))
KERNLET_FUNCTION(2, copysign, __kl::with_sign_of(x, y))
KERNLET_FUNCTION(2, fdim, x <= y ? 0.f : x - y)
KERNLET_FUNCTION(1, cospi, __kl::cosine_of_turns(x))
KERNLET_FUNCTION(1, exp10, __kl::intrinsic::pow(10, x))
KERNLET_INTRINSIC_1(rsqrt)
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
