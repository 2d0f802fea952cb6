// The type that mixed operands convert to, and applying a scalar function to each of its lanes.

namespace __kl {
template <class A, class B, bool = rank<A> == integer_rank&& rank<B> == integer_rank>
struct common_number
    : enable_if<rank<A> != no_number && rank<B> != no_number,
                conditional_t<(rank<A> > rank<B>), A,
                              conditional_t<(rank<B> > rank<A>) || is_same_v<A, B>, B, float>>> {};
template <class A, class B> struct common_number<A, B, true> {
    template <class T> using number = conditional_t<__is_enum(T), int, T>;
    using type = conditional_t<is_same_v<A, B>, A, decltype(number<A>() + number<B>())>;
};

/// As in Metal, a scalar joins any vector unless that would cut a float down to an integer, and
/// two vectors must have the same lanes.
template <class Scalar, class Lane>
constexpr bool joins = rank<Scalar> != no_number &&
                       (rank<Scalar> == integer_rank || rank<Lane> != integer_rank);

template <class... T> struct common {};
template <class T> struct common<T> : enable_if<shape<T>::lanes != 0, like<T, scalar_of<T>>> {};
template <class A, class B> struct common<A, B> : common_number<A, B> {};
template <class T, int N, bool P, class B>
struct common<vector<T, N, P>, B> : enable_if<joins<B, T>, vector<T, N>> {};
template <class A, class T, int N, bool P>
struct common<A, vector<T, N, P>> : enable_if<joins<A, T>, vector<T, N>> {};
template <class T, int N, bool P, class U, int M, bool Q>
struct common<vector<T, N, P>, vector<U, M, Q>>
    : enable_if<is_same_v<T, U> && N == M, vector<T, N>> {};
template <class... T> using common_t = typename common<T...>::type;

template <class A, class B, class C, class = void> struct common_of_three {};
template <class A, class B, class C>
struct common_of_three<A, B, C, metal::void_t<common_t<A, B>>> : common<common_t<A, B>, C> {};
template <class A, class B, class C> struct common<A, B, C> : common_of_three<A, B, C> {};

/// What a floating-point function works in. Scalars other than half go through float.
template <class T>
using as_floating =
    enable_if_t<rank<T> != no_number || rank<scalar_of<T>> != integer_rank,
                conditional_t<rank<T> == no_number || is_same_v<T, half>, T, float>>;
template <class... T> using floating_t = as_floating<common_t<T...>>;
template <class... T>
using integer_t = enable_if_t<rank<scalar_of<common_t<T...>>> == integer_rank, common_t<T...>>;

template <int bytes, class T1, class T2, class T4, class T8>
using by_size =
    conditional_t<bytes == 1, T1, conditional_t<bytes == 2, T2, conditional_t<bytes == 4, T4, T8>>>;
/// T with signed or unsigned lanes of the same size.
template <class T, bool is_signed, int bytes = sizeof(scalar_of<T>)>
using with_integers = like<T, conditional_t<is_signed, by_size<bytes, char, short, int, long>,
                                            by_size<bytes, uchar, ushort, uint, ulong>>>;

/// `f` of each lane of the operands, which all have the shape of R.
template <class R, class F, class... V> KERNLET_INLINE constexpr R each(F f, const V&... v) {
    constexpr int lanes = shape<R>::lanes;
    if constexpr (rank<R> != no_number) {
        return R(f(v...));
    } else if constexpr (lanes == 2) {
        return {f(v.x...), f(v.y...)};
    } else if constexpr (lanes == 3) {
        return {f(v.x...), f(v.y...), f(v.z...)};
    } else if constexpr (lanes == 4) {
        return {f(v.x...), f(v.y...), f(v.z...), f(v.w...)};
    } else {
        R result{};
        for (int i = 0; i < lanes; ++i) {
            result[i] = f(v[i]...);
        }
        return result;
    }
}

/// Joins the lanes of `v` with `f`, from the first to the last.
template <class F, class V> KERNLET_INLINE constexpr auto fold(F f, const V& v) {
    constexpr int lanes = shape<V>::lanes;
    if constexpr (lanes == 1) {
        return v;
    } else if constexpr (lanes == 2) {
        return f(v.x, v.y);
    } else if constexpr (lanes == 3) {
        return f(f(v.x, v.y), v.z);
    } else {
        return f(f(f(v.x, v.y), v.z), v.w);
    }
}
} // namespace __kl

// Makes `name` apply `scalar` to each lane of its arguments, converted to `Common<...>`. Being
// variadic, it loses to any overload or template of the user's.
#define KERNLET_LANEWISE(name, Common, scalar)                                                     \
    template <class... A, class R = __kl::Common<A...>> KERNLET_INLINE constexpr R name(A... a) {  \
        return __kl::each<R>([](auto... lane) { return scalar(lane...); }, R(a)...);               \
    }
