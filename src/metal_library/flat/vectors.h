// Vectors of any length, as pairs of halves down to the processor's own width: g++ takes a longer
// one apart lane by lane. What works on a vector here works on a scalar too.

#define KERNLET_ALWAYS __attribute__((always_inline))
#define KERNLET_LIKELY(...) __builtin_expect(bool(__VA_ARGS__), true)

namespace kernlet::flat {

#if defined(__AVX512F__) && defined(__AVX512DQ__) && defined(__AVX512VL__) && defined(__AVX512BW__)
constexpr u32 native_bytes = 64;
#elif defined(__AVX2__)
constexpr u32 native_bytes = 32;
#else
constexpr u32 native_bytes = 16;
#endif

template <class V> struct Pair { V low, high; };

template <class T, u32 count,
          int kind = count == 1                          ? 0
                     : count * sizeof(T) <= native_bytes ? 1
                                                         : 2>
struct Vector {
    using Type = T;
};
template <class T, u32 count> struct Vector<T, count, 1> {
    typedef T Type __attribute__((vector_size(count * sizeof(T))));
};
template <class T, u32 count> struct Vector<T, count, 2> {
    using Type = Pair<typename Vector<T, count / 2>::Type>;
};
template <class T, u32 count> using Of = typename Vector<T, count>::Type;

template <class T> T plain(T);
template <class V, class = void> struct Traits { using Element = V; };
template <class V> struct Traits<V, decltype(void(V()[0]))> {
    using Element = decltype(plain(V()[0]));
};
template <class V> struct Traits<Pair<V>> : Traits<V> {};
template <class V> using Element = typename Traits<V>::Element;
template <class V> constexpr u32 lanes_in = sizeof(V) / sizeof(Element<V>);
template <class V> constexpr bool is_pair = sizeof(V) > native_bytes;
template <class T, class V> using Like = Of<T, lanes_in<V>>;
template <class V> using Half = Of<Element<V>, lanes_in<V> / 2>;

template <u32 size> struct Integers {
    using Signed = i32;
    using Unsigned = u32;
};
template <> struct Integers<8> {
    using Signed = i64;
    using Unsigned = u64;
};
template <class V> using Signed = Like<typename Integers<sizeof(Element<V>)>::Signed, V>;
template <class V> using Unsigned = Like<typename Integers<sizeof(Element<V>)>::Unsigned, V>;

template <u32... index> struct Sequence {};
template <u32 count, u32... index> struct Count : Count<count - 1, count - 1, index...> {};
template <u32... index> struct Count<0, index...> : Sequence<index...> {};

template <class V, class F, u32... i> KERNLET_INLINE V build(F lane, u32 first, Sequence<i...>) {
    return V{Element<V>(lane(first + i))...};
}
/// The vector whose lane `i` is `lane(i)`.
template <class V, class F> KERNLET_INLINE V build(F lane, u32 first = 0) {
    if constexpr (is_pair<V>) {
        return {build<Half<V>>(lane, first), build<Half<V>>(lane, first + lanes_in<V> / 2)};
    } else {
        return build<V>(lane, first, Count<lanes_in<V>>());
    }
}

template <class V> KERNLET_INLINE V spread(Element<V> value) {
    if constexpr (is_pair<V>) {
        const Half<V> half = spread<Half<V>>(value);
        return {half, half};
    } else {
        return value - V{};
    }
}

/// From the lanes of two native vectors in a row, lane `first + i / run * step + i % run * jump`.
template <class R, u32 first, u32 step, u32 run = 1, u32 jump = 0, class V, u32... i>
KERNLET_INLINE R pick(V a, V b, Sequence<i...>) {
#if __has_builtin(__builtin_shufflevector)
    return __builtin_shufflevector(a, b, first + i / run * step + i % run * jump...);
#else
    const auto lane = [&](u32 at) { return (at < lanes_in<V> ? a : b)[at % lanes_in<V>]; };
    return R{lane(first + i / run * step + i % run * jump)...};
#endif
}

template <u32 which, class V> KERNLET_INLINE Half<V> half(V vector) {
    if constexpr (is_pair<V>) {
        return which == 0 ? vector.low : vector.high;
    } else if constexpr (lanes_in<V> == 2) {
        return vector[which];
    } else {
        return pick<Half<V>, which * lanes_in<V> / 2, 1>(vector, vector, Count<lanes_in<V> / 2>());
    }
}
template <class V> KERNLET_INLINE V join(Half<V> low, Half<V> high) {
    if constexpr (is_pair<V>) {
        return {low, high};
    } else {
        return pick<V, 0, 1>(low, high, Count<lanes_in<V>>());
    }
}

/// Calls an operation on native vectors.
template <class R, class Operation, class... V> KERNLET_INLINE R split(V... operands) {
    if constexpr ((is_pair<R> || ... || is_pair<V>)) {
        return join<R>(split<Half<R>, Operation>(half<0>(operands)...),
                       split<Half<R>, Operation>(half<1>(operands)...));
    } else {
        return Operation::template of<R>(operands...);
    }
}

template <class To, class From> KERNLET_INLINE To as(From from) {
    if constexpr (is_pair<To>) {
        return {as<Half<To>>(from.low), as<Half<To>>(from.high)};
    } else {
        return __builtin_bit_cast(To, from);
    }
}

template <class To, class From> KERNLET_INLINE To convert(From from) {
    if constexpr (is_pair<To> || is_pair<From>) {
        return join<To>(convert<Half<To>>(half<0>(from)), convert<Half<To>>(half<1>(from)));
    } else if constexpr (lanes_in<To> == 1) {
        return from;
#ifndef __clang__
    } else if constexpr (sizeof(Element<From>) < 4 && sizeof(To) > sizeof(From)) {
        // g++ makes one instruction of this, and four or more of a conversion.
        return build<To>([&](u32 l) KERNLET_ALWAYS { return from[l]; });
#endif
    } else if constexpr (sizeof(To) == 4 * sizeof(From) || sizeof(From) == 4 * sizeof(To)) {
        // g++ has vector code only for twice or half the width.
        return convert<To>(convert<Like<short, To>>(from));
    } else {
        return __builtin_convertvector(from, To);
    }
}

/// `condition` is a bool, or has all bits set in the lanes where it holds.
template <class C, class V> KERNLET_INLINE V select(C condition, V a, V b) {
    if constexpr (is_pair<V> && lanes_in<C> == 1) {
        return {select(condition, a.low, b.low), select(condition, a.high, b.high)};
    } else if constexpr (lanes_in<C> == 1) {
        return condition ? a : b;
    } else if constexpr (is_pair<V>) {
        return {select(half<0>(condition), a.low, b.low),
                select(half<1>(condition), a.high, b.high)};
#ifndef __clang__
    } else if constexpr (sizeof(V) == 2 * sizeof(C) && sizeof(Element<C>) == 4) {
        // Each lane twice is one shuffle, where g++ takes four to convert.
        using Words = Of<i32, 2 * lanes_in<V>>;
        const Words twice = pick<Words, 0, 1, 2>(condition, condition, Count<lanes_in<Words>>());
        return as<Signed<V>>(twice) < 0 ? a : b;
#endif
    } else {
        return convert<Signed<V>>(condition) < 0 ? a : b;
    }
}

/// One bit for each lane of a mask.
template <class V> KERNLET_INLINE u32 bits(V mask) {
    if constexpr (lanes_in<V> == 1) {
        return mask != 0;
#if defined(__x86_64__)
    } else if constexpr (sizeof(V) == 16 && lanes_in<V> == 4) {
        return __builtin_ia32_movmskps(as<Of<f32, 4>>(mask));
#endif
#if defined(__AVX2__)
    } else if constexpr (sizeof(V) == 32 && lanes_in<V> == 8) {
        return __builtin_ia32_movmskps256(as<Of<f32, 8>>(mask));
#endif
#if defined(__AVX512DQ__)
    } else if constexpr (!is_pair<V> && lanes_in<V> == 16) {
        return __builtin_ia32_cvtd2mask512(mask);
#endif
    } else {
        return bits(half<0>(mask)) | bits(half<1>(mask)) << lanes_in<V> / 2;
    }
}
template <class V> KERNLET_INLINE bool any(V mask) {
    if constexpr (is_pair<V>) {
        return any(mask.low | mask.high);
    } else {
        return bits(mask) != 0;
    }
}
template <class V> KERNLET_INLINE bool all(V mask) {
    if constexpr (is_pair<V>) {
        return all(mask.low & mask.high);
    } else {
        return bits(mask) == ~0u >> (32 - lanes_in<V>);
    }
}

#define KERNLET_ON_PAIRS(symbol)                                                                   \
    template <class V> KERNLET_INLINE auto operator symbol(Pair<V> a, Pair<V> b) {                 \
        return Pair<decltype(a.low symbol b.low)>{a.low symbol b.low, a.high symbol b.high};       \
    }
#define KERNLET_COMPARE_PAIRS(symbol)                                                              \
    template <class V> KERNLET_INLINE Signed<Pair<V>> operator symbol(Pair<V> a, Pair<V> b) {      \
        return {as<Signed<V>>(a.low symbol b.low), as<Signed<V>>(a.high symbol b.high)};           \
    }
KERNLET_ON_PAIRS(+)
KERNLET_ON_PAIRS(-)
KERNLET_ON_PAIRS(*)
KERNLET_ON_PAIRS(/)
KERNLET_ON_PAIRS(%)
KERNLET_ON_PAIRS(&)
KERNLET_ON_PAIRS(|)
KERNLET_ON_PAIRS(^)
KERNLET_ON_PAIRS(<<)
KERNLET_ON_PAIRS(>>)
KERNLET_COMPARE_PAIRS(==)
KERNLET_COMPARE_PAIRS(<)
KERNLET_COMPARE_PAIRS(<=)
template <class V> KERNLET_INLINE Pair<V> operator~(Pair<V> a) { return {~a.low, ~a.high}; }

} // namespace kernlet::flat
