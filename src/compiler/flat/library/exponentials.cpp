#include "compiler/flat/library/floats.hpp"

#include <numbers>

namespace kernlet::compiler::flat::math {
namespace {

using std::numbers::ln2, std::numbers::log2e;

bool has_quick_exp2(Target target, Term x) { return target == Target::cuda && is_single(x); }

/// (e^r - 1 - r) / r^2, for |r| <= ln 2 / 2.
Term exp_tail(Term r) {
    return polynomial(r, {0.49999997, 0.16666546, 0.041667435, 0.008366259, 0.0013870646},
                      {0.5, 0.16666666666666677, 0.04166666666666669, 0.008333333333321816,
                       0.0013888888888889963, 0.00019841269885265074, 2.480158728607447e-05,
                       2.7557245244470464e-06, 2.7557323789687905e-07, 2.510865150091908e-08,
                       2.089559747622266e-09});
}

/// 2^n e^r, where `rounded` is n plus a rounder with twice the bias. Two factors reach the
/// subnormal numbers and infinity.
Term scaled_exp(Term rounded, Term r) {
    const Term one = like(r, 1), fields = bits_of(rounded), half = fields >> 1;
    return fused(fused(exp_tail(r), r, one), r, one) * power_of_two(r, half) *
           power_of_two(r, fields - half);
}

/// x - n ln 2.
Term exp_rest(Term x, Term n) {
    return fused(n, by_width(x, 0x1.05c61p-29, -0x1.abc9e3b39803fp-56), fused(n, like(x, -ln2), x));
}

/// 2^exponent e^x, for an x that is at most a little past overflow or underflow.
Term bounded_exp(Term x, int exponent) {
    const Term shift = rounder(x, 2 * exponent_bias(x) + exponent);
    const Term rounded = fused(x, like(x, log2e), shift);
    return scaled_exp(rounded, exp_rest(x, rounded - shift));
}

/// 2^(x + low).
Term portable_exp2(Term x, Term low) {
    const Term bounded = at_most(at_least(x, by_width(x, -152, -1077)), by_width(x, 129, 1025));
    const Term shift = rounder(x, 2 * exponent_bias(x)), rounded = bounded + shift;
    return scaled_exp(rounded, fused(bounded - (rounded - shift), like(x, ln2), low * ln2));
}

/// Limits n, plus a rounder with the bias, to the exponents of normal numbers. `quick_exp2` takes
/// a rest of any size but gives nothing subnormal, which its product with 2^n then does.
Term normal_exponent(Term rounded) {
    return clamp(rounded, rounder(rounded, 1), rounder(rounded, 254));
}

/// e^|x| / 2, which is finite for a little longer than e^|x|.
Term half_exp(Term x) { return bounded_exp(at_most(absolute(x), by_width(x, 90, 711)), -1); }

/// Of a number without a sign.
Term quick_tanh(Term x) {
    const Term power = apply(Op::quick_exp2, x * (2 * log2e)), z = x * x;
    // (tanh x - x) / x^3, for x <= 0.75.
    const Term tail =
        polynomial(z, {-0.3333307, 0.13326532, -0.053390767, 0.019665916, -0.0047701825});
    return select(is_below(x, 0.75), fused(x * z, tail, x),
                  fused(reciprocal(power + 1), like(x, -2), like(x, 1)));
}

/// Of a number without a sign, as m / (m + 2) with m = e^2x - 1.
Term divided_tanh(Term x) {
    const Term twice = at_most(x + x, by_width(x, 20, 40)), shift = rounder(x, exponent_bias(x));
    const Term rounded = fused(twice, like(x, log2e), shift), r = exp_rest(twice, rounded - shift);
    const Term power = power_of_two(x, bits_of(rounded));
    if (is_single(x)) {
        const Term m = fused(fused(r * r, exp_tail(r), r), power, power - 1);
        return m / (m + 2);
    }
    // What m and m + 2 lose in rounding would cost another unit in the last place.
    const Pair m =
        add_product({fused(r, power, power - 1), like(x, -0.0)}, r * r * power, exp_tail(r));
    const Term inverse = 1 / (m.high + 2), guess = rounded_product(m.high, inverse);
    const Term excess = fused(guess, m.high, fused(guess, like(x, 2), -m.high));
    return fused(fused(m.low, 1 - guess, -excess), inverse, guess);
}

} // namespace

Term exp(Target target, Term x) {
    if (!has_quick_exp2(target, x)) {
        return bounded_exp(at_most(at_least(x, by_width(x, -105, -746)), by_width(x, 89, 710)), 0);
    }
    const Term shift = rounder(x, exponent_bias(x));
    const Term rounded = normal_exponent(fused(x, like(x, log2e), shift));
    const Term rest = fused(x, like(x, 0x1.4ae0cp-26), fused(x, like(x, log2e), shift - rounded));
    return apply(Op::quick_exp2, rest) * power_of_two(x, bits_of(rounded));
}

Term exp2(Target target, Term x) {
    if (!has_quick_exp2(target, x)) {
        return portable_exp2(x, like(x, 0));
    }
    const Term subnormal = is_below(x, -126);
    const Term power = apply(Op::quick_exp2, select(subnormal, x + 64, x));
    return select(subnormal, power * 0x1p-64, power);
}

Term exp2(Target target, Term x, Term low) {
    if (!has_quick_exp2(target, x)) {
        return portable_exp2(x, low);
    }
    const Term shift = rounder(x, exponent_bias(x)), rounded = normal_exponent(x + shift);
    return apply(Op::quick_exp2, x - (rounded - shift) + low) * power_of_two(x, bits_of(rounded));
}

Term sinh(Term x) {
    const Term size = absolute(x), z = x * x, half = half_exp(x);
    // (sinh x - x) / x^3, for |x| <= 1.
    const Term tail = polynomial(z, {0.16666716, 0.008330274, 0.00020372833},
                                 {0.16666666666666669, 0.008333333333332912, 0.0001984126984159368,
                                  2.7557319106547383e-06, 2.50521310551126e-08,
                                  1.6056652835190712e-10, 7.776853356384404e-13});
    return flip_sign(select(is_below(size, 1), fused(size * z, tail, size),
                            fused(reciprocal(half), like(x, -0.25), half)),
                     sign_of(x));
}

Term cosh(Term x) {
    const Term half = half_exp(x);
    return fused(reciprocal(half), like(x, 0.25), half);
}

Term tanh(Target target, Term x) {
    const Term size = absolute(x);
    return flip_sign(has_quick_exp2(target, x) ? quick_tanh(size) : divided_tanh(size), sign_of(x));
}

} // namespace kernlet::compiler::flat::math
