// metal::precise and metal::fast. As in Metal they work in float, whatever they are given.
// A fast function is the precise one unless a GPU has a shortcut within Metal's bounds.

namespace __kl {
template <class... T> using wide_t = like<floating_t<T...>, float>;

using intrinsic::quick_cos, intrinsic::quick_divide, intrinsic::quick_exp2, intrinsic::quick_log2,
    intrinsic::quick_sin;
KERNLET_INLINE float quick_exp(float x) { return quick_exp2(x * M_LOG2E_F); }
KERNLET_INLINE float quick_exp10(float x) { return quick_exp2(x * (M_LN10_F * M_LOG2E_F)); }
KERNLET_INLINE float quick_log(float x) { return quick_log2(x) * M_LN2_F; }
KERNLET_INLINE float quick_log10(float x) { return quick_log2(x) * (M_LN2_F * M_LOG10E_F); }
KERNLET_INLINE float quick_powr(float x, float y) { return quick_exp2(y * quick_log2(x)); }
} // namespace __kl

#define KERNLET_WIDE_1(name, scalar)                                                               \
    KERNLET_INLINE float name(float x) { return scalar(x); }                                       \
    KERNLET_LANEWISE(name, wide_t, name)
#define KERNLET_WIDE_2(name, scalar)                                                               \
    KERNLET_INLINE float name(float x, float y) { return scalar(x, y); }                           \
    KERNLET_LANEWISE(name, wide_t, name)
#define KERNLET_WIDE_3(name, scalar)                                                               \
    KERNLET_INLINE float name(float x, float y, float z) { return scalar(x, y, z); }               \
    KERNLET_LANEWISE(name, wide_t, name)

#define KERNLET_PRECISE(arity, name)                                                               \
    namespace precise {                                                                            \
    KERNLET_WIDE_##arity(name, metal::name)                                                        \
    }
#define KERNLET_BOTH(arity, name)                                                                  \
    KERNLET_PRECISE(arity, name)                                                                   \
    namespace fast {                                                                               \
    using precise::name;                                                                           \
    }
#define KERNLET_SHORTCUT(arity, name, shortcut)                                                    \
    KERNLET_PRECISE(arity, name)                                                                   \
    namespace fast {                                                                               \
    KERNLET_WIDE_##arity(name, __kl::shortcut)                                                     \
    }
#define KERNLET_UNCHANGED(name)                                                                    \
    namespace precise {                                                                            \
    using metal::name;                                                                             \
    }                                                                                              \
    namespace fast {                                                                               \
    using metal::name;                                                                             \
    }

namespace metal {
namespace precise {}
namespace fast {}

KERNLET_SHORTCUT(1, cos, quick_cos)
KERNLET_SHORTCUT(1, exp, quick_exp)
KERNLET_SHORTCUT(1, exp10, quick_exp10)
KERNLET_SHORTCUT(1, log, quick_log)
KERNLET_SHORTCUT(1, log10, quick_log10)
KERNLET_SHORTCUT(1, log2, quick_log2)
KERNLET_SHORTCUT(1, sin, quick_sin)
KERNLET_SHORTCUT(2, divide, quick_divide)
KERNLET_SHORTCUT(2, powr, quick_powr)

KERNLET_BOTH(1, abs)
KERNLET_BOTH(1, acos)
KERNLET_BOTH(1, acosh)
KERNLET_BOTH(1, asin)
KERNLET_BOTH(1, asinh)
KERNLET_BOTH(1, atan)
KERNLET_BOTH(1, atanh)
KERNLET_BOTH(1, ceil)
KERNLET_BOTH(1, cosh)
KERNLET_BOTH(1, cospi)
KERNLET_BOTH(1, exp2)
KERNLET_BOTH(1, fabs)
KERNLET_BOTH(1, floor)
KERNLET_BOTH(1, fract)
KERNLET_BOTH(1, rint)
KERNLET_BOTH(1, round)
KERNLET_BOTH(1, rsqrt)
KERNLET_BOTH(1, saturate)
KERNLET_BOTH(1, sinh)
KERNLET_BOTH(1, sinpi)
KERNLET_BOTH(1, sqrt)
KERNLET_BOTH(1, tan)
KERNLET_BOTH(1, tanh)
KERNLET_BOTH(1, tanpi)
KERNLET_BOTH(1, trunc)
KERNLET_BOTH(2, atan2)
KERNLET_BOTH(2, copysign)
KERNLET_BOTH(2, fdim)
KERNLET_BOTH(2, fmax)
KERNLET_BOTH(2, fmin)
KERNLET_BOTH(2, fmod)
KERNLET_BOTH(2, max)
KERNLET_BOTH(2, min)
KERNLET_BOTH(2, pow)
KERNLET_BOTH(3, clamp)
KERNLET_BOTH(3, fma)
KERNLET_BOTH(3, fmax3)
KERNLET_BOTH(3, fmedian3)
KERNLET_BOTH(3, fmin3)
KERNLET_BOTH(3, max3)
KERNLET_BOTH(3, median3)
KERNLET_BOTH(3, min3)

KERNLET_UNCHANGED(distance)
KERNLET_UNCHANGED(frexp)
KERNLET_UNCHANGED(ilogb)
KERNLET_UNCHANGED(ldexp)
KERNLET_UNCHANGED(length)
KERNLET_UNCHANGED(modf)
KERNLET_UNCHANGED(nextafter)
KERNLET_UNCHANGED(normalize)
KERNLET_UNCHANGED(sincos)
} // namespace metal
