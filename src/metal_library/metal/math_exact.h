// The math functions that have two results, or whose result depends on the type's own precision.

namespace __kl {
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
KERNLET_INLINE float fract(float x) { return __kl::fraction(x); }
KERNLET_INLINE half fract(half x) { return __kl::fraction(x); }
KERNLET_LANEWISE(fract, floating_t, fract)
KERNLET_INLINE float fma(float x, float y, float z) { return __kl::fused(x, y, z); }
KERNLET_INLINE half fma(half x, half y, half z) { return __kl::fused(x, y, z); }
KERNLET_LANEWISE_IN_FLOAT(fma, floating_t, fma)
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
