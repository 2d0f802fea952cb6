// Metal converts NaN to the integer 0, where C++ leaves it undefined. The rewriter turns a cast
// `T(x)` into `T(via<T>(x))`, and `a = x` into `a = (into<decltype(a)>(), x)`. Neither changes
// anything unless a float becomes an integer.

namespace __kl {
namespace values {
template <class T> struct converted {
    T value;

    template <class From>
    KERNLET_INLINE constexpr explicit converted(From from) : value(convert<T>(from)) {}
    KERNLET_INLINE constexpr operator T() const { return value; }
};

struct into_integer {};
template <class T, enable_if_t<rank<T> >= narrow_rank, int> = 0>
KERNLET_INLINE constexpr builtin<T> operator,(into_integer, T value) {
    return zero_if_nan<builtin<T>>(value);
}
} // namespace values

template <class T>
using via = conditional_t<mishandles_nan<remove_cv_t<T>>, values::converted<remove_cv_t<T>>, T>;
template <class T>
using into = conditional_t<mishandles_nan<typename plain<T>::type>, values::into_integer, void>;
} // namespace __kl
