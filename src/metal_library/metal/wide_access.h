// Apple's GPUs move 16 bytes at once from any address, and kernels rely on it: they copy packed
// vectors, or structs of bytes, through cast pointers. NVIDIA's need the address aligned, so their
// compiler goes piece by piece. Such an address is nearly always aligned, which a test can find.

#if KERNLET_CUDA
namespace __kl {
/// The bytes of the widest accesses that make up a T.
template <class T> constexpr uint widest_access = (sizeof(T) | 16) & -(sizeof(T) | 16);

template <class T> struct alignas(widest_access<T>) words_of { uint words[sizeof(T) / 4]; };

/// In C++ the compiler would work out each address a second time, and keep the parts in registers.
template <class T> KERNLET_INLINE bool is_aligned(const T& object) {
    uint rest;
    asm("cvt.u32.u64 %0, %1; and.b32 %0, %0, %2;"
        : "=r"(rest)
        : "l"(&object), "n"(widest_access<T> - 1));
    return rest == 0;
}

template <class T> KERNLET_INLINE T read_at_once(const T& object) {
    words_of<T> words;
    if (is_aligned(object)) {
        words = (const words_of<T>&)object;
    } else {
        words = __builtin_bit_cast(words_of<T>, object);
    }
    return __builtin_bit_cast(T, words);
}

template <class T> KERNLET_INLINE void write_at_once(T& object, T value) {
    if (is_aligned(object)) {
        (words_of<T>&)object = __builtin_bit_cast(words_of<T>, value);
    } else {
        object = value;
    }
}

/// What the rewriter makes of a statement `*(threadgroup T*)a = *(device T*)b;`.
template <class To, class From> KERNLET_INLINE void copy(To&& to, From&& from) {
    using T = typename plain<To>::type;
    constexpr bool same = is_same_v<To, T&> && (is_same_v<From, T&> || is_same_v<From, const T&>);
    if constexpr (same && __is_trivially_copyable(T) && sizeof(T) % 4 == 0 &&
                  (widest_access < T >> alignof(T))) {
        if (is_aligned(to) & is_aligned(from)) {
            (words_of<T>&)to = (const words_of<T>&)from;
            return;
        }
    }
    to = from;
}
} // namespace __kl
#endif
