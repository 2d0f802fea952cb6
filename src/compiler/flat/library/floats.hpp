#pragma once

#include "compiler/flat/library/library.hpp"
#include "compiler/flat/term.hpp"

#include <cmath>
#include <initializer_list>
#include <limits>

/// What the elementary functions share. One body serves f32 and f64. A plain product may or may not
/// be fused with a sum, so each step that depends on either says `fused` or `rounded_product`.
namespace kernlet::compiler::flat::math {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

inline bool is_single(Term x) { return x.type() == Type::f32; }
inline int fraction_bits(Term x) { return is_single(x) ? 23 : 52; }
inline int exponent_bias(Term x) { return is_single(x) ? 127 : 1023; }
inline double smallest_normal(Term x) { return std::ldexp(1, 1 - exponent_bias(x)); }
/// A constant of the type of `x`.
inline Term by_width(Term x, double single, double wide) {
    return like(x, is_single(x) ? single : wide);
}

inline Term bits_of(Term x) { return bitcast(is_single(x) ? Type::u32 : Type::u64, x); }
inline Term sign_of(Term x) { return bits_of(x) & bits_of(like(x, -0.0)); }
inline Term flip_sign(Term x, Term sign) { return bitcast(x.type(), bits_of(x) ^ sign); }
inline Term fraction_field(Term x) { return bits_of(x) & (std::ldexp(1, fraction_bits(x)) - 1); }
/// As a u32, of a number without a sign.
inline Term exponent_field(Term x) { return convert(Type::u32, bits_of(x) >> fraction_bits(x)); }
/// The power of two, of the type of `x`, whose exponent field is the lowest bits of `field`.
inline Term power_of_two(Term x, Term field) {
    return bitcast(x.type(), convert(bits_of(x).type(), field) << fraction_bits(x));
}

inline Term is_below(Term x, double limit) { return less(x, like(x, limit)); }
inline Term is_above(Term x, double limit) { return less(like(x, limit), x); }
/// These keep a NaN.
inline Term at_most(Term x, Term limit) { return select(less(limit, x), limit, x); }
inline Term at_least(Term x, Term limit) { return select(less(x, limit), limit, x); }

inline Term rounded_product(Term a, Term b) { return apply(Op::rounded_product, a, b); }
inline Term reciprocal(Term x) { return is_single(x) ? apply(Op::quick_reciprocal, x) : 1 / x; }

/// From the constant term up. Unless a comment says otherwise, they are a minimax fit, for the
/// relative error of the whole function, that was repeated after rounding each in turn.
using Coefficients = std::initializer_list<double>;

inline Term polynomial(Term x, Coefficients coefficients) {
    auto each = std::rbegin(coefficients);
    Term sum = like(x, *each);
    while (++each != std::rend(coefficients)) {
        sum = sum * x + *each;
    }
    return sum;
}
inline Term polynomial(Term x, Coefficients single, Coefficients wide) {
    return polynomial(x, is_single(x) ? single : wide);
}

/// Adding this pushes the fraction out of a small number, and leaves the nearest whole number, plus
/// `offset`, in the lowest bits of the sum.
inline Term rounder(Term x, int offset = 0) {
    return like(x, std::ldexp(1.5, fraction_bits(x)) + offset);
}

/// A number with about twice the precision, as a sum.
struct Pair {
    Term high, low;
};

/// The low part gains what rounding loses, if `sum.high` is 0 or changes by a factor of 2 at most.
inline Pair add_product(Pair sum, Term a, Term b) {
    const Term high = fused(a, b, sum.high);
    return {high, sum.low + fused(a, b, sum.high - high)};
}

// exponentials.cpp
Term exp(Target target, Term x);
Term exp2(Target target, Term x);
/// Of x + low, where `low` is far below 1 in size.
Term exp2(Target target, Term x, Term low);
Term sinh(Term x);
Term cosh(Term x);
Term tanh(Target target, Term x);

// logarithms.cpp
Term log(Term x);
Term log2(Term x);
Term pow(Target target, Term x, Term y);
Term asinh(Term x);
Term acosh(Term x);
Term atanh(Term x);

// angles.cpp
Term sin(Library& library, Term x);
Term cos(Library& library, Term x);
Term tan(Library& library, Term x);
Term asin(Term x);
Term acos(Term x);
Term atan(Term x);
Term atan2(Term y, Term x);

} // namespace kernlet::compiler::flat::math
