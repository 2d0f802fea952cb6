// printf and os_log. The rewriter reads each format, keeps it on the host, and leaves a `format` in
// its place.

namespace __kl {
/// What one conversion takes: up to four numbers of a kind. The argument of `%s` is not sent.
template <uint count> struct floats;
template <uint count> struct signed_integers;
template <uint count> struct unsigned_integers;
struct string_literal {};
template <uint site, class... Wanted> struct format {};

template <class T> KERNLET_INLINE auto lane_of(T value, uint lane) {
    if constexpr (shape<T>::lanes > 1) {
        return value[lane];
    } else {
        return value;
    }
}

KERNLET_INLINE void put(uint*&, string_literal*, string_literal) {}
template <uint count, class T> KERNLET_INLINE void put(uint*& next, floats<count>*, T value) {
    static_assert(
        shape<T>::lanes == count && rank<scalar_of<T>> > integer_rank,
        "the format wants a float or a vector of them, and its argument is something else");
    for (uint lane = 0; lane < count; ++lane) {
        *next++ = as_type<uint>(float(lane_of(value, lane)));
    }
}
template <uint count, bool is_signed, class T>
KERNLET_INLINE void put_integers(uint*& next, T value) {
    static_assert(
        shape<T>::lanes == count && rank<scalar_of<T>> == integer_rank,
        "the format wants an integer or a vector of them, and its argument is something else");
    for (uint lane = 0; lane < count; ++lane) {
        ulong bits = ulong(lane_of(value, lane));
        if constexpr (sizeof(scalar_of<T>) < 8) {
            bits = is_signed ? ulong(int(bits)) : uint(bits);
        }
        *next++ = uint(bits);
        *next++ = uint(bits >> 32);
    }
}
template <uint count, class T>
KERNLET_INLINE void put(uint*& next, signed_integers<count>*, T value) {
    put_integers<count, true>(next, value);
}
template <uint count, class T>
KERNLET_INLINE void put(uint*& next, unsigned_integers<count>*, T value) {
    put_integers<count, false>(next, value);
}

/// `record` has room for its header before the values.
KERNLET_OUT_OF_LINE void send(const uint* record, uint length) {
    using execution::Ring;
    const execution::Fault& fault = *execution::current_thread().fault;
    Ring& ring = *(Ring*)fault.ring;
    // A full ring's count must not go on rising, or it would wrap.
    const uint first = execution::atomic_load(&ring.used) < Ring::capacity
                           ? execution::atomic_add(&ring.used, length)
                           : Ring::capacity;
    if (first + length > Ring::capacity) {
        execution::atomic_add(&ring.lost, 1u);
        return;
    }
    for (uint i = 1; i < length; ++i) {
        ring.words[first + i] = record[i];
    }
    ::kernlet::execution::fence();
    execution::atomic_store(&ring.words[first], fault.sender);
}

template <uint site, class... Wanted, class... T>
KERNLET_INLINE void print(format<site, Wanted...>, T... values) {
    uint record[execution::Ring::header + 8 * sizeof...(T)] = {0, site};
    uint* next = record + execution::Ring::header;
    (put(next, (Wanted*)nullptr, values), ...);
    send(record, next - record);
}
} // namespace __kl

template <uint site, class... Wanted, class... T>
KERNLET_INLINE int printf(__kl::format<site, Wanted...> format, T... values) {
    __kl::print(format, values...);
    return 0;
}

namespace metal {
using ::kernlet::msl::printf;

/// All levels and all logs print alike.
struct os_log {
    constexpr os_log(const char* /*subsystem*/, const char* /*category*/) {}

#define KERNLET_LOG(name)                                                                          \
    template <class... T> static KERNLET_INLINE void name(T... arguments) {                        \
        __kl::print(arguments...);                                                                 \
    }
    KERNLET_LOG(log)
    KERNLET_LOG(log_debug)
    KERNLET_LOG(log_info)
    KERNLET_LOG(log_error)
    KERNLET_LOG(log_fault)
#undef KERNLET_LOG
};
constexpr os_log os_log_default(nullptr, nullptr);
} // namespace metal
