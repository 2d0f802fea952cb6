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

/// The unsigned integer that a T is moved and compared as.
template <class T> using AtomicBits = by_size<sizeof(T), uchar, ushort, uint, ulong>;

template <class T> KERNLET_INLINE AtomicBits<T> bits_of(T value) {
    return as_type<AtomicBits<T>>(value);
}

template <class T> KERNLET_INLINE T load(const volatile void* object) {
    static_assert(sizeof(T) >= 4 || is_same_v<T, bool>, "an atomic holds a bool, or 32 or 64 bits");
    return as_type<T>(intrinsic::atomic_load(object, AtomicBits<T>()));
}

template <class T> KERNLET_INLINE T exchange(const volatile void* object, T value) {
    if constexpr (sizeof(T) == 1) {
        return value ? intrinsic::atomic_or(object, uchar(1))
                     : intrinsic::atomic_and(object, uchar(0));
    } else {
        return as_type<T>(intrinsic::atomic_exchange(object, bits_of(value)));
    }
}

/// Gives what it has found.
template <class T> KERNLET_INLINE T exchange_if(const volatile void* object, T value, T expected) {
    if constexpr (sizeof(T) == 1) {
        return value == expected ? load<T>(object) : exchange(object, value);
    } else {
        return as_type<T>(intrinsic::atomic_compare(object, bits_of(value), bits_of(expected)));
    }
}

template <class T, class Change>
KERNLET_INLINE T update(const volatile void* object, Change change) {
    for (T old = load<T>(object);;) {
        const T found = exchange_if<T>(object, change(old), old);
        if (bits_of(found) == bits_of(old)) {
            return old;
        }
        old = found;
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
    return __kl::load<T>(object);
}

template <class T>
KERNLET_INLINE void atomic_store_explicit(volatile atomic<T>* object, __kl::Operand<T> value,
                                          memory_order order) {
    const __kl::Ordered ordered(order);
    if constexpr (sizeof(T) == 1) {
        __kl::exchange<T>(object, value);
    } else {
        __kl::intrinsic::atomic_store(object, __kl::bits_of(value));
    }
}

template <class T>
KERNLET_INLINE T atomic_exchange_explicit(volatile atomic<T>* object, __kl::Operand<T> value,
                                          memory_order order) {
    const __kl::Ordered ordered(order);
    return __kl::exchange<T>(object, value);
}

template <class T>
KERNLET_INLINE bool atomic_compare_exchange_weak_explicit(volatile atomic<T>* object, T* expected,
                                                          __kl::Operand<T> value,
                                                          memory_order order, memory_order) {
    const __kl::Ordered ordered(order);
    const T wanted = *expected;
    *expected = __kl::exchange_if<T>(object, value, wanted);
    return __kl::bits_of(*expected) == __kl::bits_of(wanted);
}

/// `changed` is what becomes of `old`, for the types that no instruction takes.
#define KERNLET_FETCH(name, for_unsigned, for_signed, operand, changed)                            \
    template <class T>                                                                             \
    KERNLET_INLINE T name(volatile atomic<T>* object, __kl::Operand<T> value,                      \
                          memory_order order) {                                                    \
        namespace intrinsic = __kl::intrinsic;                                                     \
        const __kl::Ordered ordered(order);                                                        \
        if constexpr (is_same_v<T, float> || is_same_v<T, bool>) {                                 \
            if constexpr (is_same_v<T, float> && #for_unsigned[0] == 'a') {                        \
                if (intrinsic::adds_floats(object)) {                                              \
                    return intrinsic::atomic_add(object, operand);                                 \
                }                                                                                  \
            }                                                                                      \
            return __kl::update<T>(object, [=](T old) { return changed; });                        \
        } else if constexpr (is_signed_v<T>) {                                                     \
            return intrinsic::atomic_##for_signed(object, __kl::bits_of(T(operand)));              \
        } else {                                                                                   \
            return intrinsic::atomic_##for_unsigned(object, __kl::bits_of(T(operand)));            \
        }                                                                                          \
    }
KERNLET_FETCH(atomic_fetch_add_explicit, add, add, value, old + value)
KERNLET_FETCH(atomic_fetch_sub_explicit, add, add, -value, old - value)
KERNLET_FETCH(atomic_fetch_and_explicit, and, and, value, (old & value))
KERNLET_FETCH(atomic_fetch_or_explicit, or, or, value, old | value)
KERNLET_FETCH(atomic_fetch_xor_explicit, xor, xor, value, old ^ value)
KERNLET_FETCH(atomic_fetch_min_explicit, min, signed_min, value, min(old, value))
KERNLET_FETCH(atomic_fetch_max_explicit, max, signed_max, value, max(old, value))
KERNLET_FETCH(atomic_min_explicit, min, signed_min, value, min(old, value))
KERNLET_FETCH(atomic_max_explicit, max, signed_max, value, max(old, value))
#undef KERNLET_FETCH

} // namespace metal
