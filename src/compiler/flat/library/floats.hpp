#pragma once

#include "compiler/flat/library/library.hpp"
#include "compiler/flat/term.hpp"

#include <cmath>
#include <initializer_list>
#include <limits>
#include <numbers>

/// What the elementary functions share. A plain product may or may not be fused with a sum, so each
/// step that depends on either says `fused` or `rounded_product`.
namespace kernlet::compiler::flat::math {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
using std::numbers::ln2, std::numbers::log2e, std::numbers::pi;
/// What log2e loses as an f32.
inline constexpr double log2e_low = log2e - float(log2e);

inline bool is_single(Term x) { return x.type() == Type::f32; }
inline int fraction_bits(Term x) { return is_single(x) ? 23 : 52; }
inline int exponent_bias(Term x) { return is_single(x) ? 127 : 1023; }
/// Also true of zero and of negative numbers.
inline Term is_tiny(Term size) {
    return less(size, like(size, std::ldexp(1, 1 - exponent_bias(size))));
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

inline Term rounded_product(Term a, Term b) { return apply(Op::rounded_product, a, b); }
inline Term reciprocal(Term x) { return apply(Op::quick_reciprocal, x); }

/// From the constant term up. Each list of coefficients is a minimax fit for the relative error of
/// the whole function, which was repeated after rounding each of them in turn.
inline Term polynomial(Term x, std::initializer_list<double> coefficients) {
    auto each = std::rbegin(coefficients);
    Term sum = like(x, *each);
    while (++each != std::rend(coefficients)) {
        sum = sum * x + *each;
    }
    return sum;
}

/// Adding this to an f32 below 2^22 pushes the fraction out, and leaves the nearest whole number in
/// the lowest bits of the sum.
inline constexpr double rounder = 0x1.8p23;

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
