// The operators of vectors.

namespace __kl {
/// The type in which the library computes with a lane.
template <class T> using builtin = conditional_t<rank<T> == narrow_rank, float, T>;

/// What a shift gives: the counts may be of any integer type.
template <class A, class B>
using shifted_t = integer_t<conditional_t<(shape<A>::lanes > 1), A, like<B, A>>>;

namespace values {
#define KERNLET_ASSIGNMENT(op)                                                                     \
    template <class T, int N, bool P, class B>                                                     \
    KERNLET_INLINE constexpr auto operator op##=(vector<T, N, P>& a, B b)->decltype(a = a op b) {  \
        return a = a op b;                                                                         \
    }                                                                                              \
    template <class T, int N, bool P, class B>                                                     \
    KERNLET_INLINE void operator op##=(volatile vector<T, N, P>& a, B b) {                         \
        a = a op b;                                                                                \
    }
#define KERNLET_OPERATOR(op, Common)                                                               \
    template <class A, class B, class R = Common<A, B>>                                            \
    KERNLET_INLINE constexpr R operator op(A a, B b) {                                             \
        return each<R>([](auto p, auto q) { return p op q; }, R(a), R(b));                         \
    }                                                                                              \
    KERNLET_ASSIGNMENT(op)
KERNLET_OPERATOR(+, common_t)
KERNLET_OPERATOR(-, common_t)
KERNLET_OPERATOR(*, common_t)
KERNLET_OPERATOR(/, common_t)
KERNLET_OPERATOR(%, integer_t)
KERNLET_OPERATOR(&, integer_t)
KERNLET_OPERATOR(|, integer_t)
KERNLET_OPERATOR(^, integer_t)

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
