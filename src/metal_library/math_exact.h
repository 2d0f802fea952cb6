// The math functions that have two results, or whose result depends on the type's own precision.

namespace __kl {
/// x - floor(x), kept below 1 in the type T. A NaN stays one.
template <class T> KERNLET_INLINE T fraction(T x) {
    constexpr float below_one = is_same_v<T, half> ? 0x1.ffcp-1f : 0x1.fffffep-1f;
    const float rest = float(x) - intrinsic::floor(x);
    return rest > below_one ? below_one : rest;
}

template <class T> KERNLET_INLINE T next_after(T x, T toward) {
    using Bits = conditional_t<sizeof(T) == 2, ushort, uint>;
    if (x != x || toward != toward || x == toward) {
        return x == toward ? toward : x + toward;
    }
    const Bits sign = as_type<Bits>(toward) >> (8 * sizeof(T) - 1) << (8 * sizeof(T) - 1);
    return as_type<T>(
        Bits(x == 0 ? sign | 1 : as_type<Bits>(x) + ((x < toward) == (x > 0) ? 1 : -1)));
}

/// As frexp, by the bits alone.
KERNLET_INLINE float significand(float x, int& exponent) {
    const uint magnitude = magnitude_bits(x);
    const bool is_special = magnitude - 1 >= 0x7f7fffff;
    const int shift = intrinsic::most(23 - int(intrinsic::highest_bit(magnitude)), 0, true);
    exponent = is_special ? 0 : int(magnitude << shift >> 23) - 126 - shift;
    return is_special
               ? x
               : with_sign_of(as_type<float>((magnitude << shift & 0x7fffff) | 0x3f000000), x);
}
} // namespace __kl

namespace metal {
KERNLET_INLINE float fract(float x) { return __kl::fraction(x); }
KERNLET_INLINE half fract(half x) { return __kl::fraction(x); }
KERNLET_LANEWISE(fract, floating_t, fract)
KERNLET_INLINE float fma(float x, float y, float z) { return __kl::intrinsic::fma(x, y, z); }
KERNLET_INLINE half fma(half x, half y, half z) { return __kl::intrinsic::fma(x, y, z); }
KERNLET_LANEWISE(fma, floating_t, fma)
KERNLET_LANEWISE(nextafter, common_t, __kl::next_after)

KERNLET_INLINE float ldexp(float x, int exponent) { return __kl::intrinsic::ldexp(x, exponent); }

template <class T, enable_if_t<__kl::rank<T> != __kl::no_number, int> = 0>
KERNLET_INLINE __kl::floating_t<T> ldexp(T x, int exponent) {
    return ldexp(float(x), exponent);
}
template <class T, int N, bool P, class E>
KERNLET_INLINE vec<T, N> ldexp(__kl::vector<T, N, P> x, E exponent) {
    return __kl::each<vec<T, N>>([](T p, int e) { return ldexp(p, e); }, x, vec<int, N>(exponent));
}
KERNLET_INLINE float frexp(float x, int& exponent) { return __kl::significand(x, exponent); }
template <class T, enable_if_t<__kl::rank<T> != __kl::no_number, int> = 0>
KERNLET_INLINE __kl::floating_t<T> frexp(T x, int& exponent) {
    return frexp(float(x), exponent);
}
template <class T, int N, bool P>
KERNLET_INLINE vec<T, N> frexp(__kl::vector<T, N, P> x, vec<int, N>& exponent) {
    for (int i = 0; i < N; ++i) {
        x[i] = frexp(x[i], exponent[i]);
    }
    return x;
}
template <class A, class R = __kl::floating_t<A>> KERNLET_INLINE __kl::like<R, int> ilogb(A x) {
    const auto lane = [](float p) {
        int exponent;
        frexp(p, exponent);
        return p == 0 || p != p ? INT_MIN : isinf(p) ? INT_MAX : exponent - 1;
    };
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
