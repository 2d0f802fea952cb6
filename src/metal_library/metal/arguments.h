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

/// What a parameter points or refers to.
template <class P> struct target {
    using type = P;
    static constexpr bool pointer = false;
};
template <class T> struct target<T&> : target<void> {
    using type = T;
    static KERNLET_INLINE T& at(execution::Buffer buffer, execution::Fault*, int) {
        return *(T*)buffer.data;
    }
};
template <class T> struct target<T*> {
    using type = T;
    static constexpr bool pointer = true;
    static KERNLET_INLINE T* at(execution::Buffer buffer, execution::Fault*, int) {
        return (T*)buffer.data;
    }
};
template <class P> using value_of = remove_cv_t<typename target<P>::type>;

template <class P, bool constant, bool by_value, unsigned least_alignment> struct buffer_slot {
    using T = conditional_t<is_same_v<value_of<P>, void>, char, value_of<P>>;
    static constexpr bool read_only = metal::is_const_v<typename target<P>::type>;
    using type =
        execution::BufferSlot<!read_only ? execution::Access::write
                              : constant ? execution::Access::constant
                                         : execution::Access::read,
                              (alignof(T) > least_alignment ? alignof(T) : least_alignment),
                              read_only && by_value && !target<P>::pointer ? sizeof(T) : 0>;
};

/// Lets the compiler join the accesses to neighbouring elements.
KERNLET_INLINE execution::Buffer in_group_memory(execution::Buffer buffer) {
    return {__builtin_assume_aligned(buffer.data, 16), buffer.size};
}

/// Memory for a reference that must refer to something, but to nothing of the user's.
template <class T> struct alignas(16) alignas(T) spare { char bytes[sizeof(T)]; };
template <class T> KERNLET_CONSTANT spare<T> spare_memory;

/// For a parameter that a function constant turns off.
template <class P> KERNLET_INLINE P absent() {
    if constexpr (target<P>::pointer) {
        return nullptr;
    } else {
        return *(value_of<P>*)&spare_memory<value_of<P>>;
    }
}

template <class P> KERNLET_INLINE value_of<P> builtin_value(execution::u32 value) {
    static_assert(rank<value_of<P>> == integer_rank, "this built-in value is a uint or a ushort");
    return value;
}
template <class P> KERNLET_INLINE value_of<P> builtin_value(execution::Index3 value) {
    using T = value_of<P>;
    static_assert(rank<scalar_of<T>> == integer_rank && shape<T>::lanes <= 3,
                  "this built-in value is a uint or a ushort, or a vector of two or three");
    if constexpr (shape<T>::lanes == 3) {
        return {value.x, value.y, value.z};
    } else if constexpr (shape<T>::lanes == 2) {
        return {value.x, value.y};
    } else {
        return value.x;
    }
}
} // namespace __kl
