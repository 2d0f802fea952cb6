// Under -fsanitize=thread the compiler calls these at each access to memory. They stand in for the
// sanitizer's own library, and pass on what touches group memory or a writable buffer.

namespace __kl::watch {

KERNLET_INLINE void touch(const volatile void* address, ulong size, Touch how) {
    for (const known_variable& variable : variables) {
        if (ulong(address) - ulong(variable.data) < variable.size && variable.writable) {
            return kernlet_checker->touch(variable, (const void*)address, size, how, current_site,
                                          thread_index());
        }
    }
}

// The compiler declares these names itself, with types of its own.
#define KERNLET_HOOK(Result, symbol, ...)                                                          \
    Result hook_##symbol(__VA_ARGS__) __asm__(#symbol);                                            \
    __attribute__((used, noinline, no_sanitize_thread)) Result hook_##symbol(__VA_ARGS__)

KERNLET_HOOK(void, __tsan_init, ) {}
KERNLET_HOOK(void, __tsan_atomic_thread_fence, int) {}
KERNLET_HOOK(void, __tsan_read_range, void* at, ulong size) { touch(at, size, Touch::read); }
KERNLET_HOOK(void, __tsan_write_range, void* at, ulong size) { touch(at, size, Touch::write); }

#define KERNLET_ACCESS_HOOKS(prefix, size)                                                         \
    KERNLET_HOOK(void, prefix##read##size, void* at) { touch(at, size, Touch::read); }             \
    KERNLET_HOOK(void, prefix##write##size, void* at) { touch(at, size, Touch::write); }
#define KERNLET_SIZE_HOOKS(size)                                                                   \
    KERNLET_ACCESS_HOOKS(__tsan_, size) KERNLET_ACCESS_HOOKS(__tsan_unaligned_, size)
KERNLET_SIZE_HOOKS(1)
KERNLET_SIZE_HOOKS(2)
KERNLET_SIZE_HOOKS(4)
KERNLET_SIZE_HOOKS(8)
KERNLET_SIZE_HOOKS(16)

// Clang makes calls of the copies of structs. `volatile` keeps these loops from becoming such
// calls.
#define KERNLET_COPY_HOOK(symbol)                                                                  \
    KERNLET_HOOK(void*, symbol, void* to, const void* from, ulong size) {                          \
        touch(from, size, Touch::read);                                                            \
        touch(to, size, Touch::write);                                                             \
        for (ulong step = 0; step < size; ++step) {                                                \
            const ulong i = to < from ? step : size - 1 - step;                                    \
            ((volatile uchar*)to)[i] = ((const uchar*)from)[i];                                    \
        }                                                                                          \
        return to;                                                                                 \
    }
#define KERNLET_FILL_HOOK(symbol)                                                                  \
    KERNLET_HOOK(void*, symbol, void* to, int value, ulong size) {                                 \
        touch(to, size, Touch::write);                                                             \
        for (ulong i = 0; i < size; ++i) {                                                         \
            ((volatile uchar*)to)[i] = value;                                                      \
        }                                                                                          \
        return to;                                                                                 \
    }
KERNLET_COPY_HOOK(memcpy)
KERNLET_COPY_HOOK(memmove)
KERNLET_FILL_HOOK(memset)
KERNLET_COPY_HOOK(__tsan_memcpy)
KERNLET_COPY_HOOK(__tsan_memmove)
KERNLET_FILL_HOOK(__tsan_memset)

// An atomic operation here would call its own hook. With one host thread, plain ones serve.
#define KERNLET_UPDATE_HOOK(bits, T, name, how, result)                                            \
    KERNLET_HOOK(T, __tsan_atomic##bits##_##name, volatile T* at, T value, int) {                  \
        touch(at, sizeof(T), Touch::how);                                                          \
        const T old = *at;                                                                         \
        *at = result;                                                                              \
        return old;                                                                                \
    }
#define KERNLET_ATOMIC_HOOKS(bits, T)                                                              \
    KERNLET_HOOK(T, __tsan_atomic##bits##_load, const volatile T* at, int) {                       \
        touch(at, sizeof(T), Touch::atomic_read);                                                  \
        return *at;                                                                                \
    }                                                                                              \
    KERNLET_HOOK(void, __tsan_atomic##bits##_store, volatile T* at, T value, int) {                \
        touch(at, sizeof(T), Touch::atomic_store);                                                 \
        *at = value;                                                                               \
    }                                                                                              \
    KERNLET_HOOK(T, __tsan_atomic##bits##_compare_exchange_val, volatile T* at, T expected,        \
                 T value, int, int) {                                                              \
        touch(at, sizeof(T), Touch::atomic_write);                                                 \
        const T old = *at;                                                                         \
        if (old == expected) {                                                                     \
            *at = value;                                                                           \
        }                                                                                          \
        return old;                                                                                \
    }                                                                                              \
    KERNLET_HOOK(bool, __tsan_atomic##bits##_compare_exchange_strong, volatile T* at, T* expected, \
                 T value, int, int) {                                                              \
        const T wanted = *expected;                                                                \
        *expected = hook___tsan_atomic##bits##_compare_exchange_val(at, wanted, value, 0, 0);      \
        return *expected == wanted;                                                                \
    }                                                                                              \
    KERNLET_UPDATE_HOOK(bits, T, exchange, atomic_store, value)                                    \
    KERNLET_UPDATE_HOOK(bits, T, fetch_add, atomic_write, old + value)                             \
    KERNLET_UPDATE_HOOK(bits, T, fetch_sub, atomic_write, old - value)                             \
    KERNLET_UPDATE_HOOK(bits, T, fetch_and, atomic_write, old& value)                              \
    KERNLET_UPDATE_HOOK(bits, T, fetch_or, atomic_write, old | value)                              \
    KERNLET_UPDATE_HOOK(bits, T, fetch_xor, atomic_write, old ^ value)
KERNLET_ATOMIC_HOOKS(8, uchar)
KERNLET_ATOMIC_HOOKS(32, uint)
KERNLET_ATOMIC_HOOKS(64, ulong)

} // namespace __kl::watch
