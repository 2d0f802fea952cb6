// printf and os_log. The format stays on the host, which checks it against the arguments.

namespace __kl {

KERNLET_INLINE void put(const char* string) { intrinsic::put_string(string); }

template <class T, enable_if_t<shape<T>::lanes != 0, int> = 0> KERNLET_INLINE void put(T value) {
    using Lane = builtin<scalar_of<T>>;
    static_assert(shape<T>::lanes <= 4, "a vector to print has up to four lanes");
    each<like<T, bool>>([](Lane lane) { return intrinsic::put_lane(+lane), true; }, value);
    intrinsic::end_argument();
}

template <class... T> KERNLET_INLINE void print(const char* format, T... values) {
    (put(format), ..., put(values));
    intrinsic::print();
}

} // namespace __kl

namespace __types {
template <class... T> KERNLET_INLINE int printf(const char* format, T... values) {
    __kl::print(format, values...);
    return 0;
}
} // namespace __types

namespace metal {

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
