// `c ? a : b` with a half or a bfloat in one arm. Such a class converts to and from float and int,
// so C++ finds the expression ambiguous. The rewriter turns it into
//     (chosen{}, c ? (arm{}, a) : (arm{}, b))
// where, for any other type, the commas are the built-in ones and change nothing.

namespace __kl {
namespace values {
struct arm {};
struct chosen {};

/// Converts only as the usual arithmetic conversions do: from an integer, and to float.
template <class Format> struct narrow_arm {
    narrow_float<Format> value;

    KERNLET_INLINE constexpr explicit narrow_arm(narrow_float<Format> value) : value(value) {}
    template <class T, enable_if_t<rank<T> == integer_rank, int> = 0>
    KERNLET_INLINE constexpr narrow_arm(T integer) : value(integer) {}

    template <class T, enable_if_t<is_same_v<T, float> || (shape<T>::lanes > 1), int> = 0>
    KERNLET_INLINE constexpr operator T() const {
        return T(value);
    }
};

template <class Format> KERNLET_INLINE constexpr auto operator,(arm, narrow_float<Format> value) {
    return narrow_arm<Format>(value);
}
template <class Format> KERNLET_INLINE constexpr auto operator,(chosen, narrow_arm<Format> arm) {
    return arm.value;
}
} // namespace values
using values::arm, values::chosen;
} // namespace __kl
