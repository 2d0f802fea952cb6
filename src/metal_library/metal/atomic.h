// metal::atomic, for int, uint, bool, float, long and ulong.

namespace metal {

template <class T> struct atomic {
    using __stored = T;
    T __value;
};

using atomic_int = atomic<int>;
using atomic_uint = atomic<uint>;
using atomic_bool = atomic<bool>;
using atomic_float = atomic<float>;
using atomic_long = atomic<long>;
using atomic_ulong = atomic<ulong>;
template <class T> using _atomic = atomic<T>;

} // namespace metal

namespace __kl {

/// Keeps a parameter out of deduction, so that `1` fits an atomic_uint.
template <class T> using Operand = typename metal::atomic<T>::__stored;

/// A float is moved and compared as its bits.
template <class T> using AtomicBits = metal::conditional_t<metal::is_same_v<T, float>, unsigned, T>;

template <class T> KERNLET_INLINE AtomicBits<T>* bits_of(const volatile metal::atomic<T>* object) {
    return (AtomicBits<T>*)object;
}

template <class To, class From> KERNLET_INLINE To same_bits(From value) {
    if constexpr (metal::is_same_v<To, From>) {
        return value;
    } else {
        return metal::as_type<To>(value);
    }
}

/// Fences an operation on both sides, unless it is relaxed.
struct Ordered {
    metal::memory_order order;

    KERNLET_INLINE explicit Ordered(metal::memory_order order) : order(order) { fence(); }
    KERNLET_INLINE ~Ordered() { fence(); }
    KERNLET_INLINE void fence() const {
        metal::atomic_thread_fence(metal::mem_flags::mem_device, order);
    }
};

} // namespace __kl

namespace metal {

template <class T>
KERNLET_INLINE T atomic_load_explicit(const volatile atomic<T>* object, memory_order order) {
    const __kl::Ordered ordered(order);
    return __kl::same_bits<T>(execution::atomic_load(__kl::bits_of(object)));
}

template <class T>
KERNLET_INLINE void atomic_store_explicit(volatile atomic<T>* object, __kl::Operand<T> value,
                                          memory_order order) {
    const __kl::Ordered ordered(order);
    execution::atomic_store(__kl::bits_of(object), __kl::same_bits<__kl::AtomicBits<T>>(value));
}

template <class T>
KERNLET_INLINE T atomic_exchange_explicit(volatile atomic<T>* object, __kl::Operand<T> value,
                                          memory_order order) {
    const __kl::Ordered ordered(order);
    return __kl::same_bits<T>(
        execution::atomic_swap(__kl::bits_of(object), __kl::same_bits<__kl::AtomicBits<T>>(value)));
}

template <class T>
KERNLET_INLINE bool atomic_compare_exchange_weak_explicit(volatile atomic<T>* object, T* expected,
                                                          __kl::Operand<T> value,
                                                          memory_order order, memory_order) {
    using Bits = __kl::AtomicBits<T>;
    const __kl::Ordered ordered(order);
    const Bits wanted = __kl::same_bits<Bits>(*expected);
    const Bits seen =
        execution::atomic_compare_swap(__kl::bits_of(object), wanted, __kl::same_bits<Bits>(value));
    *expected = __kl::same_bits<T>(seen);
    return seen == wanted;
}

#define KERNLET_FETCH(name, operation, operand)                                                    \
    template <class T>                                                                             \
    KERNLET_INLINE T name(volatile atomic<T>* object, __kl::Operand<T> value,                      \
                          memory_order order) {                                                    \
        const __kl::Ordered ordered(order);                                                        \
        return execution::operation((T*)object, T(operand));                                       \
    }
KERNLET_FETCH(atomic_fetch_add_explicit, atomic_add, value)
KERNLET_FETCH(atomic_fetch_sub_explicit, atomic_add, -value)
KERNLET_FETCH(atomic_fetch_and_explicit, atomic_and, value)
KERNLET_FETCH(atomic_fetch_or_explicit, atomic_or, value)
KERNLET_FETCH(atomic_fetch_xor_explicit, atomic_xor, value)
KERNLET_FETCH(atomic_fetch_min_explicit, atomic_min, value)
KERNLET_FETCH(atomic_fetch_max_explicit, atomic_max, value)
KERNLET_FETCH(atomic_min_explicit, atomic_min, value)
KERNLET_FETCH(atomic_max_explicit, atomic_max, value)
#undef KERNLET_FETCH

} // namespace metal
