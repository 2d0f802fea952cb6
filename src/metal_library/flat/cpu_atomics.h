// Atomic operations for generated kernels on cpu. Each that changes a value returns the old one.

namespace kernlet::flat {

#define KERNLET_CHANGE(name, ...)                                                                  \
    template <class T> KERNLET_INLINE T atomic_##name(T* at, T value) {                            \
        return change(at, [=](T old) KERNLET_ALWAYS { return T(__VA_ARGS__); });                   \
    }
#define KERNLET_CHANGES                                                                            \
    KERNLET_CHANGE(min, value < old ? value : old)                                                 \
    KERNLET_CHANGE(max, value > old ? value : old)                                                 \
    KERNLET_CHANGE(min_signed, Signed<T>(value) < Signed<T>(old) ? value : old)                    \
    KERNLET_CHANGE(max_signed, Signed<T>(value) > Signed<T>(old) ? value : old)                    \
    KERNLET_CHANGE(swap, value)                                                                    \
    KERNLET_CHANGE(add, old + value)                                                               \
    KERNLET_CHANGE(and, old& value)                                                                \
    KERNLET_CHANGE(or, old | value)                                                                \
    KERNLET_CHANGE(xor, old ^ value)                                                               \
    template <class T> KERNLET_INLINE T atomic_compare_swap(T* at, T expected, T value) {          \
        return change(at, [=](T old) KERNLET_ALWAYS { return old == expected ? value : old; });    \
    }                                                                                              \
    KERNLET_INLINE u32 atomic_compare_swap_short(u16* at, u32 expected, u32 value) {               \
        return __sync_val_compare_and_swap(at, u16(expected), u16(value));                         \
    }                                                                                              \
    template <class T> KERNLET_INLINE T atomic_load(T* at) {                                       \
        return as<T>(__atomic_load_n((Unsigned<T>*)at, __ATOMIC_ACQUIRE));                         \
    }                                                                                              \
    template <class T> KERNLET_INLINE void atomic_store(T* at, T value) {                          \
        __atomic_store_n((Unsigned<T>*)at, as<Unsigned<T>>(value), __ATOMIC_RELEASE);              \
    }

/// For group memory, which one thread of the host has to itself.
namespace alone {
template <class T, class Change> KERNLET_INLINE T change(T* at, Change changed) {
    const T old = *at;
    *at = changed(old);
    return old;
}
KERNLET_CHANGES
} // namespace alone

namespace shared {
template <class T, class Change> KERNLET_INLINE T change(T* at, Change changed) {
    auto* const word = (Unsigned<T>*)at;
    for (auto old = __atomic_load_n(word, __ATOMIC_ACQUIRE);;) {
        const auto value = as<Unsigned<T>>(changed(as<T>(old)));
        if (value == old || __atomic_compare_exchange_n(word, &old, value, false, __ATOMIC_ACQ_REL,
                                                        __ATOMIC_ACQUIRE)) {
            return as<T>(old);
        }
    }
}
KERNLET_CHANGES
KERNLET_INLINE u32 atomic_add(u32* at, u32 value) {
    return __atomic_fetch_add(at, value, __ATOMIC_ACQ_REL);
}
KERNLET_INLINE u64 atomic_add(u64* at, u64 value) {
    return __atomic_fetch_add(at, value, __ATOMIC_ACQ_REL);
}
} // namespace shared

} // namespace kernlet::flat
