// Turns what a launch brings into the arguments of a kernel, whose types the compiler deduces.

namespace __kl {
template <int I, class First, class... Rest> struct nth : nth<I - 1, Rest...> {};
template <class First, class... Rest> struct nth<0, First, Rest...> { using type = First; };

template <class Function, Function* function> struct kernel_function {
    static_assert(sizeof(Function*) == 0, "a kernel must return void");
};
template <class... P, void (*function)(P...)> struct kernel_function<void(P...), function> {
    template <int I> struct parameter_at : nth<I, P...> {};
    template <int I> using parameter = typename parameter_at<I>::type;

    static KERNLET_INLINE void call(P... arguments) { function(arguments...); }
};

template <class P> struct value_of_parameter { using type = remove_cv_t<P>; };
template <class T> struct value_of_parameter<T&> : value_of_parameter<T> {};
template <class P> using value_of = typename value_of_parameter<P>::type;

/// The host reads a buffer's layout from its type, so that has to be instantiated.
template <class P> constexpr bool instantiates = sizeof(P) != 0;
template <class T>
constexpr bool instantiates<T*> =
    instantiates<conditional_t<is_same_v<remove_cv_t<T>, void>, char, T>>;

/// For a parameter that a function constant turns off.
template <class P> KERNLET_INLINE P absent() {
    if constexpr (is_same_v<P, value_of<P>>) {
        return P();
    } else {
        return *(value_of<P>*)nullptr;
    }
}

template <class P> KERNLET_INLINE value_of<P> builtin_value(uint value()) {
    static_assert(rank<value_of<P>> == integer_rank, "this built-in value is a uint or a ushort");
    return value();
}

template <class P> KERNLET_INLINE value_of<P> builtin_value(uint along(int axis)) {
    using T = value_of<P>;
    static_assert(rank<scalar_of<T>> == integer_rank && shape<T>::lanes <= 3,
                  "this built-in value is a uint or a ushort, or a vector of two or three");
    if constexpr (shape<T>::lanes == 3) {
        return {along(0), along(1), along(2)};
    } else if constexpr (shape<T>::lanes == 2) {
        return {along(0), along(1)};
    } else {
        return along(0);
    }
}

} // namespace __kl
