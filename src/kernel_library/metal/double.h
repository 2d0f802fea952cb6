// Double precision, which Metal lacks. It is only for code translated from another language.

namespace __types {
KERNLET_VECTORS(double, double)
}

#if KERNLET_CUDA
#define KERNLET_DOUBLE_LIBM(name) ::name
#else
#define KERNLET_DOUBLE_LIBM(name) __builtin_##name
#endif

namespace metal {
#define KERNLET_DOUBLE_1(name)                                                                     \
    KERNLET_INLINE double name(double x) { return KERNLET_DOUBLE_LIBM(name)(x); }
#define KERNLET_DOUBLE_2(name)                                                                     \
    KERNLET_INLINE double name(double x, double y) { return KERNLET_DOUBLE_LIBM(name)(x, y); }
KERNLET_DOUBLE_1(ceil)
KERNLET_DOUBLE_1(floor)
KERNLET_DOUBLE_1(rint)
KERNLET_DOUBLE_1(round)
KERNLET_DOUBLE_1(sqrt)
KERNLET_DOUBLE_1(trunc)
KERNLET_DOUBLE_2(copysign)
KERNLET_DOUBLE_2(fmod)

KERNLET_INLINE double fma(double x, double y, double z) {
    return KERNLET_DOUBLE_LIBM(fma)(x, y, z);
}
KERNLET_INLINE double ldexp(double x, int power) { return KERNLET_DOUBLE_LIBM(ldexp)(x, power); }
KERNLET_INLINE double frexp(double x, int& power) { return KERNLET_DOUBLE_LIBM(frexp)(x, &power); }
KERNLET_INLINE double rsqrt(double x) { return 1 / sqrt(x); }
KERNLET_INLINE double length(double x) { return KERNLET_DOUBLE_LIBM(fabs)(x); }
KERNLET_INLINE double distance(double x, double y) { return length(x - y); }
KERNLET_INLINE double fract(double x) { return x - floor(x); }
KERNLET_INLINE double sign(double x) { return (x > 0) - (x < 0); }
KERNLET_INLINE double saturate(double x) { return x > 1 ? 1 : x > 0 ? x : 0; }
KERNLET_INLINE double step(double edge, double x) { return x >= edge; }
KERNLET_INLINE double mix(double x, double y, double share) { return x + (y - x) * share; }
KERNLET_INLINE double smoothstep(double low, double high, double x) {
    const double t = saturate((x - low) / (high - low));
    return t * t * (3 - 2 * t);
}
KERNLET_INLINE bool isnan(double x) { return x != x; }
KERNLET_INLINE bool isinf(double x) { return length(x) == INFINITY; }
} // namespace metal
