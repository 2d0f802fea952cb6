// The operators of vectors, half and bfloat.

namespace __kl {
/// A lane in a type that the built-in operators take.
template <class T> using builtin = conditional_t<rank<T> == narrow_rank, float, T>;

#define KERNLET_HALF_INSTRUCTIONS (KERNLET_CUDA && __CUDA_ARCH__ >= 530)

// A float holds the result of a half or bfloat operation closely enough that rounding it again
// gives the correctly rounded one.
#define KERNLET_LANE_OPERATION(name, op)                                                           \
    struct name {                                                                                  \
        static constexpr bool on_halves = true;                                                    \
        template <class T> KERNLET_INLINE constexpr T operator()(T a, T b) const {                 \
            return builtin<T>(a) op builtin<T>(b);                                                 \
        }                                                                                          \
        template <class T> static KERNLET_INLINE T of_floats(T a, T b) { return a op b; }          \
        KERNLET_HALF_OPERATIONS(name)                                                              \
    };
#if KERNLET_HALF_INSTRUCTIONS
#define KERNLET_HALF_OPERATIONS(name)                                                              \
    static KERNLET_INLINE half halves(half a, half b) {                                            \
        asm(#name ".f16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits));                                \
        return a;                                                                                  \
    }                                                                                              \
    static KERNLET_INLINE uint pairs(uint a, uint b) {                                             \
        asm(#name ".f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));                                        \
        return a;                                                                                  \
    }
#else
#define KERNLET_HALF_OPERATIONS(name)
#endif
KERNLET_LANE_OPERATION(add, +)
KERNLET_LANE_OPERATION(sub, -)
KERNLET_LANE_OPERATION(mul, *)

/// `b`, or on cpu 1 where the division would trap. Then INT_MIN / -1 wraps around, as on a GPU.
template <class A, class B> KERNLET_INLINE constexpr auto safe_divisor(A a, B b) {
    using T = decltype(a / b);
    if constexpr (KERNLET_CPU && rank<T> == integer_rank) {
        const bool overflows =
            negative_values<T> & (T(a) == T(1ul << (8 * sizeof(T) - 1))) & (T(b) == T(-1));
        return overflows | (T(b) == T(0)) ? T(1) : T(b);
    } else {
        return b;
    }
}
struct divide {
    static constexpr bool on_halves = false;
    template <class T> KERNLET_INLINE constexpr T operator()(T a, T b) const {
        return builtin<T>(a) / safe_divisor<builtin<T>, builtin<T>>(a, b);
    }
    template <class T> static KERNLET_INLINE T of_floats(T a, T b) { return a / b; }
};

template <class Operation, class R> KERNLET_INLINE constexpr R arithmetic(R a, R b) {
#if KERNLET_HALF_INSTRUCTIONS
    if constexpr (Operation::on_halves && is_same_v<scalar_of<R>, half>) {
        if (compiling()) {
            return each<R>(Operation{}, a, b);
        } else if constexpr (shape<R>::lanes == 2 || shape<R>::lanes == 4) {
            using Pairs = conditional_t<shape<R>::lanes == 2, uint, uint2>;
            return as_type<R>(each<Pairs>(Operation::pairs, as_type<Pairs>(a), as_type<Pairs>(b)));
        } else {
            return each<R>(Operation::halves, a, b);
        }
    }
#endif
    if constexpr (converts_at_once<R>) {
        if (!compiling()) {
            return from_floats<R>(Operation::of_floats(to_floats(a), to_floats(b)), true);
        }
    }
    return each<R>(Operation{}, a, b);
}

/// What a shift gives: the counts may be of any integer type.
template <class A, class B>
using shifted_t = integer_t<conditional_t<(shape<A>::lanes > 1), A, like<B, A>>>;

namespace values {
#define KERNLET_ASSIGNMENT(op)                                                                     \
    template <class T, int N, bool P, class B>                                                     \
    KERNLET_INLINE constexpr auto operator op##=(vector<T, N, P>& a, B b)->decltype(a = a op b) {  \
        return a = a op b;                                                                         \
    }
#define KERNLET_ARITHMETIC(op, Operation)                                                          \
    template <class A, class B, class R = common_t<A, B>>                                          \
    KERNLET_INLINE constexpr R operator op(A a, B b) {                                             \
        return arithmetic<Operation, R>(a, b);                                                     \
    }                                                                                              \
    template <class F, class B>                                                                    \
    KERNLET_INLINE constexpr auto operator op##=(narrow_float<F>& a, B b)->decltype(a = a op b) {  \
        return a = a op b;                                                                         \
    }                                                                                              \
    KERNLET_ASSIGNMENT(op)
KERNLET_ARITHMETIC(+, add)
KERNLET_ARITHMETIC(-, sub)
KERNLET_ARITHMETIC(*, mul)
KERNLET_ARITHMETIC(/, divide)

#define KERNLET_INTEGER_OPERATOR(op, right)                                                        \
    template <class A, class B, class R = integer_t<A, B>>                                         \
    KERNLET_INLINE constexpr R operator op(A a, B b) {                                             \
        return each<R>([](auto p, auto q) { return p op right; }, R(a), R(b));                     \
    }                                                                                              \
    KERNLET_ASSIGNMENT(op)
KERNLET_INTEGER_OPERATOR(%, safe_divisor(p, q))
KERNLET_INTEGER_OPERATOR(&, q)
KERNLET_INTEGER_OPERATOR(|, q)
KERNLET_INTEGER_OPERATOR(^, q)

// Metal reads only as many bits of the count as the lane's width needs.
#define KERNLET_SHIFT(op)                                                                          \
    template <class A, class B, class R = shifted_t<A, B>, class = integer_t<B>>                   \
    KERNLET_INLINE constexpr R operator op(A a, B b) {                                             \
        return each<R>([](auto p, auto q) { return p op(q & (8 * sizeof p - 1)); }, R(a), R(b));   \
    }                                                                                              \
    KERNLET_ASSIGNMENT(op)
KERNLET_SHIFT(<<)
KERNLET_SHIFT(>>)

#define KERNLET_COMPARISON(op, condition)                                                          \
    template <class A, class B, class R = common_t<A, B>, enable_if_t<condition, int> = 0>         \
    KERNLET_INLINE constexpr like<R, bool> operator op(A a, B b) {                                 \
        using T = builtin<scalar_of<R>>;                                                           \
        return each<like<R, bool>>([](T p, T q) { return p op q; }, like<R, T>(R(a)),              \
                                   like<R, T>(R(b)));                                              \
    }
KERNLET_COMPARISON(==, true)
KERNLET_COMPARISON(!=, true)
KERNLET_COMPARISON(<, true)
KERNLET_COMPARISON(<=, true)
KERNLET_COMPARISON(>, true)
KERNLET_COMPARISON(>=, true)
// Scalars keep the built-in ones, which stop early.
KERNLET_COMPARISON(&&, (shape<R>::lanes > 1))
KERNLET_COMPARISON(||, (shape<R>::lanes > 1))

template <class F> KERNLET_INLINE constexpr narrow_float<F> operator-(narrow_float<F> a) {
    return a.from_bits(a.bits ^ 0x8000);
}
template <class T, int N, bool P> KERNLET_INLINE constexpr auto operator-(vector<T, N, P> a) {
    return each<vector<T, N>>([](T p) { return -p; }, a);
}
template <class T, int N, bool P> KERNLET_INLINE constexpr auto operator~(vector<T, N, P> a) {
    return each<vector<T, N>>([](T p) { return ~p; }, a);
}
template <class T, int N, bool P> KERNLET_INLINE constexpr auto operator!(vector<T, N, P> a) {
    return each<vector<bool, N>>([](T p) { return !p; }, a);
}
template <class A, class R = common_t<A>> KERNLET_INLINE constexpr R operator+(A a) { return a; }

#define KERNLET_STEP(op, update)                                                                   \
    template <class A, class = common_t<A>> KERNLET_INLINE constexpr A& operator op(A& a) {        \
        return a update 1;                                                                         \
    }                                                                                              \
    template <class A, class = common_t<A>> KERNLET_INLINE constexpr A operator op(A& a, int) {    \
        const A before = a;                                                                        \
        a update 1;                                                                                \
        return before;                                                                             \
    }
KERNLET_STEP(++, +=)
KERNLET_STEP(--, -=)
} // namespace values
} // namespace __kl
