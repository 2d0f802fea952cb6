// The common and relational functions, and those that both integers and floats have.
//
// Scalar floats and halves have plain overloads, as in Metal, so that they win over a user's
// template of the same name.

#define KERNLET_OVERLOADS_1(name, ...)                                                             \
    KERNLET_INLINE float name(float x) { return __VA_ARGS__; }                                     \
    KERNLET_INLINE half name(half x) { return name(float(x)); }
#define KERNLET_OVERLOADS_2(name, ...)                                                             \
    KERNLET_INLINE float name(float x, float y) { return __VA_ARGS__; }                            \
    KERNLET_INLINE half name(half x, half y) { return name(float(x), float(y)); }
#define KERNLET_OVERLOADS_3(name, ...)                                                             \
    KERNLET_INLINE float name(float x, float y, float z) { return __VA_ARGS__; }                   \
    KERNLET_INLINE half name(half x, half y, half z) { return name(float(x), float(y), float(z)); }

/// A floating-point function of `arity` arguments, given as an expression of the floats x, y and z.
#define KERNLET_FUNCTION(arity, name, ...)                                                         \
    KERNLET_OVERLOADS_##arity(name, __VA_ARGS__) KERNLET_LANEWISE(name, floating_t, name)

/// A function that integers have too, given as a template `__kl::name_of`.
#define KERNLET_NUMERIC(arity, name, ...)                                                          \
    KERNLET_OVERLOADS_##arity(name, __kl::name##_of(__VA_ARGS__))                                  \
        KERNLET_LANEWISE(name, common_t, __kl::name##_of)

namespace __kl {
// With one NaN these give the other operand.
template <class T> KERNLET_INLINE constexpr T min_of(T x, T y) {
    if constexpr (rank<T> == integer_rank) {
        return compiling() ? (y < x ? y : x)
                           : T(intrinsic::least(+x, +y, negative_values<decltype(+x)>));
    } else {
        const builtin<T> a = x, b = y;
        return !compiling() ? intrinsic::fmin(a, b) : (b < a) | (a != a) ? b : a;
    }
}
template <class T> KERNLET_INLINE constexpr T max_of(T x, T y) {
    if constexpr (rank<T> == integer_rank) {
        return compiling() ? (x < y ? y : x)
                           : T(intrinsic::most(+x, +y, negative_values<decltype(+x)>));
    } else {
        const builtin<T> a = x, b = y;
        return !compiling() ? intrinsic::fmax(a, b) : (a < b) | (a != a) ? b : a;
    }
}
template <class T> KERNLET_INLINE constexpr T abs_of(T x) {
    if constexpr (rank<T> == integer_rank) {
        return negative_values<T> ? max_of(x, T(0 - with_integers<T, false>(x))) : x;
    } else {
        return intrinsic::fabs(x);
    }
}
template <class T> KERNLET_INLINE constexpr T clamp_of(T x, T low, T high) {
    return min_of(max_of(x, low), high);
}
template <class T> KERNLET_INLINE constexpr T min3_of(T x, T y, T z) {
    return min_of(min_of(x, y), z);
}
template <class T> KERNLET_INLINE constexpr T max3_of(T x, T y, T z) {
    return max_of(max_of(x, y), z);
}
template <class T> KERNLET_INLINE constexpr T median3_of(T x, T y, T z) {
    return max_of(min_of(x, y), min_of(max_of(x, y), z));
}
KERNLET_INLINE float hermite(float t) { return t * t * (3 - 2 * t); }
KERNLET_INLINE constexpr uint magnitude_bits(float x) { return as_type<uint>(x) & 0x7fffffff; }
template <class T> constexpr uint least_normal_bits = (is_same_v<T, half> ? 113u : 1u) << 23;
} // namespace __kl

namespace metal {
KERNLET_NUMERIC(1, abs, x)
KERNLET_NUMERIC(2, min, x, y)
KERNLET_NUMERIC(2, max, x, y)
KERNLET_NUMERIC(3, clamp, x, y, z)
KERNLET_NUMERIC(3, min3, x, y, z)
KERNLET_NUMERIC(3, max3, x, y, z)
KERNLET_NUMERIC(3, median3, x, y, z)

KERNLET_FUNCTION(1, saturate, clamp(x, 0.f, 1.f))
KERNLET_FUNCTION(1, sign, x > 0 ? 1.f : x < 0 ? -1.f : x == 0 ? x : 0.f)
KERNLET_FUNCTION(2, step, y < x ? 0.f : 1.f)
KERNLET_FUNCTION(3, mix, x + (y - x) * z)
KERNLET_FUNCTION(3, smoothstep, __kl::hermite(saturate((z - x) / (y - x))))

#define KERNLET_TEST(name, ...)                                                                    \
    KERNLET_INLINE bool name(float x) { return __VA_ARGS__; }                                      \
    KERNLET_INLINE bool name(half x) { return __VA_ARGS__; }                                       \
    template <class... A, class R = __kl::floating_t<A...>> KERNLET_INLINE auto name(A... a) {     \
        return __kl::each<__kl::like<R, bool>>([](auto x) { return name(x); }, R(a)...);           \
    }
KERNLET_TEST(isnan, __kl::magnitude_bits(x) > 0x7f800000)
KERNLET_TEST(isinf, __kl::magnitude_bits(x) == 0x7f800000)
KERNLET_TEST(isfinite, __kl::magnitude_bits(x) < 0x7f800000)
KERNLET_TEST(isnormal,
             isfinite(x) && __kl::magnitude_bits(x) >= __kl::least_normal_bits<decltype(x)>)
KERNLET_TEST(signbit, as_type<int>(float(x)) < 0)

template <class T> KERNLET_INLINE auto isordered(T x, T y) { return x == x && y == y; }
template <class T> KERNLET_INLINE auto isunordered(T x, T y) { return x != x || y != y; }

template <class... V, class = __kl::common_t<V...>> KERNLET_INLINE constexpr bool any(V... v) {
    return __kl::fold([](bool p, bool q) { return p | q; }, v...);
}
template <class... V, class = __kl::common_t<V...>> KERNLET_INLINE constexpr bool all(V... v) {
    return __kl::fold([](bool p, bool q) { return p & q; }, v...);
}

template <class A, class B, class C, class T = __kl::common_t<A, B>, class = __kl::integer_t<C>>
KERNLET_INLINE constexpr auto select(A if_false, B if_true, C condition) {
    using R = conditional_t<__kl::rank<T> != __kl::no_number, __kl::like<C, T>, T>;
    return __kl::each<R>(
        [](auto p, auto q, bool c) {
            return __kl::compiling() ? (c ? q : p) : __kl::intrinsic::either(c, q, p);
        },
        R(if_false), R(if_true), __kl::like<R, bool>(condition));
}
} // namespace metal
