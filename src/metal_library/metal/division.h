// On a GPU an integer division by zero gives some number. On x86 it ends the process, and so does
// INT_MIN / -1. So for cpu the rewriter turns `a / b` into `a % dividing() / b`, and `a /= b` into
// `a /= division_of<void>() = b`. As in shifts.h, the operands need not be found. Those that are
// no integers pass through unchanged, and meet the operator that the user meant.

namespace __kl {
template <class T> constexpr bool is_whole = rank<T> == integer_rank;

namespace values {
struct dividing {};
/// An operand that is an integer. A user's template that takes it can convert it back.
template <class T> struct whole_operand {
    T value;
    KERNLET_INLINE constexpr operator T() const { return value; }
};
/// As derived classes they lose to such a template, where they would tie with it.
template <class T> struct dividend : whole_operand<T> {};
template <class T> struct divisor : whole_operand<T> {};

#define KERNLET_DIVIDING(op)                                                                       \
    template <class A, enable_if_t<!__is_class(A) && !__is_union(A), int> = 0>                     \
    KERNLET_INLINE constexpr auto operator op(A a, dividing) {                                     \
        if constexpr (is_whole<A>) {                                                               \
            return dividend<A>{{a}};                                                               \
        } else {                                                                                   \
            return a;                                                                              \
        }                                                                                          \
    }                                                                                              \
    template <class A, class T = typename plain<A>::type,                                          \
              enable_if_t<__is_class(T) || __is_union(T), int> = 0>                                \
    KERNLET_INLINE constexpr A&& operator op(A&& a, dividing) {                                    \
        return static_cast<A&&>(a);                                                                \
    }
KERNLET_DIVIDING(%)
KERNLET_DIVIDING(/)
KERNLET_DIVIDING(*)

#define KERNLET_DIVISION(op)                                                                       \
    template <class A, class B>                                                                    \
    KERNLET_INLINE constexpr auto operator op(const whole_operand<A>& a, B b)                      \
        ->enable_if_t<!is_same_v<B, dividing>, decltype(a.value op b)> {                           \
        if constexpr (is_whole<B>) {                                                               \
            return a.value op safe_divisor(a.value, b);                                            \
        } else {                                                                                   \
            return a.value op b;                                                                   \
        }                                                                                          \
    }                                                                                              \
    template <class A, class B>                                                                    \
    KERNLET_INLINE constexpr auto operator op##=(A& a, const whole_operand<B>& b)                  \
        ->decltype(a op## = b.value) {                                                             \
        if constexpr (is_whole<remove_cv_t<A>>) {                                                  \
            return a op## = safe_divisor(a, b.value);                                              \
        } else {                                                                                   \
            return a op## = b.value;                                                               \
        }                                                                                          \
    }                                                                                              \
    template <class F, class B>                                                                    \
    KERNLET_INLINE constexpr auto operator op##=(narrow_float<F>& a, divisor<B> b)                 \
        ->decltype(a op## = b.value) {                                                             \
        return a op## = b.value;                                                                   \
    }
KERNLET_DIVISION(/)
KERNLET_DIVISION(%)

/// `Field` is the type of the target if that may be a bit-field.
template <class Field> struct division_of {
    template <class B> KERNLET_INLINE constexpr auto operator=(B b) {
        using A = typename plain<Field>::type;
        if constexpr (is_whole<A> && is_whole<B>) {
            // The target's value is out of reach, but in twice the width nothing overflows.
            using T = decltype(A() / b);
            using Wide = conditional_t<sizeof(T) == 8, __int128_t, long>;
            return conditional_t<negative_values<T>, Wide, T>(T(b) == 0 ? T(1) : T(b));
        } else if constexpr (is_whole<B>) {
            return divisor<B>{{b}};
        } else {
            return b;
        }
    }
};
} // namespace values
using values::dividing, values::division_of;
} // namespace __kl
