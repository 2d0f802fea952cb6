// Metal shifts a scalar by the count modulo its width, where C++ leaves a large count undefined.
// The rewriter turns `a << b` into `a << shift() << b`, and `a <<= b` into `a <<= shift_of<void>()
// = b`. Each added operator binds as the original does, so the operands need not be found.

namespace __kl {
namespace values {
template <class T> struct shifted { T value; };
template <class T> struct shift_count { T value; };
struct shift {};
/// `Field` is the type of the target if that may be a bit-field.
template <class Field> struct shift_of {
    template <class T> KERNLET_INLINE constexpr auto operator=(T count) {
        using A = typename plain<Field>::type;
        if constexpr (rank<A> == integer_rank && rank<T> == integer_rank) {
            return count & (sizeof(A) == 8 ? 63 : 31);
        } else {
            return shift_count<T>{count};
        }
    }
};

#define KERNLET_SCALAR_SHIFT(op)                                                                   \
    template <class A> KERNLET_INLINE constexpr shifted<A> operator op(A a, shift) { return {a}; } \
    template <class A, class B> KERNLET_INLINE constexpr auto operator op(shifted<A> a, B b) {     \
        if constexpr (rank<A> == integer_rank && rank<B> == integer_rank) {                        \
            return a.value op(b & (sizeof(A) == 8 ? 63 : 31));                                     \
        } else {                                                                                   \
            return a.value op b;                                                                   \
        }                                                                                          \
    }                                                                                              \
    template <class A, class B>                                                                    \
    KERNLET_INLINE constexpr decltype(auto) operator op##=(A& a, shift_count<B> b) {               \
        if constexpr (rank<A> == integer_rank && rank<B> == integer_rank) {                        \
            return a op## = b.value & (sizeof(A) == 8 ? 63 : 31);                                  \
        } else {                                                                                   \
            return a op## = b.value;                                                               \
        }                                                                                          \
    }
KERNLET_SCALAR_SHIFT(<<)
KERNLET_SCALAR_SHIFT(>>)
} // namespace values
using values::shift, values::shift_of;
} // namespace __kl
