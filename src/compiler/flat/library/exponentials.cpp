#include "compiler/flat/library/floats.hpp"

namespace kernlet::compiler::flat::math {
namespace {

/// Rounders that leave the exponent field of 2^n, and the sum of those of two factors of 2^n.
constexpr double to_field = rounder + 127, to_two_fields = rounder + 2 * 127;

/// These keep a NaN.
Term at_most(Term x, double limit) { return select(is_above(x, limit), like(x, limit), x); }
Term at_least(Term x, double limit) { return select(is_below(x, limit), like(x, limit), x); }

/// (e^r - 1 - r) / r^2, for |r| <= ln 2 / 2.
Term exp_tail(Term r) {
    return polynomial(r, {0.49999997, 0.16666546, 0.041667435, 0.008366259, 0.0013870646});
}

/// 2^n e^r, where `rounded` is n + to_two_fields. Two factors reach the subnormal numbers and
/// infinity.
Term scaled_exp(Term rounded, Term r) {
    const Term fields = bits_of(rounded), half = fields >> 1;
    return ((exp_tail(r) * r + 1) * r + 1) * power_of_two(r, half) * power_of_two(r, fields - half);
}

/// x - n ln 2. The first part of ln 2 is so short that its product with any exponent is exact.
Term exp_rest(Term x, Term n) { return x - n * 0x1.62ep-1 - n * 0x1.0bfbe8p-15; }

/// 2^exponent e^x, for an x that is at most a little past overflow or underflow.
Term bounded_exp(Term x, int exponent) {
    const Term rounded = x * log2e + (to_two_fields + exponent);
    return scaled_exp(rounded, exp_rest(x, rounded - (to_two_fields + exponent)));
}

/// e^|x| / 2, which is finite for a little longer than e^|x|.
Term half_exp(Term x) { return bounded_exp(at_most(absolute(x), 90), -1); }

/// Limits n + to_field to the exponents of normal numbers. `quick_exp2` takes a rest of any size,
/// and its product with 2^n can be subnormal, which its own result cannot.
Term normal_exponent(Term rounded) {
    return minimum(maximum(rounded, like(rounded, to_field - 126)), like(rounded, to_field + 127));
}

/// Of a number without a sign.
Term cuda_tanh(Term x) {
    const Term power = apply(Op::quick_exp2, x * (2 * log2e)), z = x * x;
    // (tanh x - x) / x^3, for x <= 0.75.
    const Term tail =
        polynomial(z, {-0.3333307, 0.13326532, -0.053390767, 0.019665916, -0.0047701825});
    return select(is_below(x, 0.75), x * z * tail + x, reciprocal(power + 1) * -2 + 1);
}

/// Of a number without a sign, as m / (m + 2) with m = e^2x - 1.
Term cpu_tanh(Term x) {
    const Term twice = at_most(x + x, 20), rounded = twice * log2e + to_field;
    const Term r = exp_rest(twice, rounded - to_field), power = power_of_two(x, bits_of(rounded));
    const Term m = (r * r * exp_tail(r) + r) * power + (power - 1);
    return m / (m + 2);
}

} // namespace

Term exp(Target target, Term x) {
    if (target != Target::cuda) {
        return bounded_exp(at_most(at_least(x, -105), 89), 0);
    }
    const Term rounded = normal_exponent(fused(x, like(x, log2e), like(x, to_field)));
    const Term rest = x * log2e_low + fused(x, like(x, log2e), to_field - rounded);
    return apply(Op::quick_exp2, rest) * power_of_two(x, bits_of(rounded));
}

Term exp2(Target target, Term x) {
    if (target != Target::cuda) {
        return exp2(target, x, like(x, -0.0));
    }
    const Term subnormal = is_below(x, -126);
    const Term power = apply(Op::quick_exp2, select(subnormal, x + 64, x));
    return select(subnormal, power * 0x1p-64, power);
}

Term exp2(Target target, Term x, Term low) {
    if (target != Target::cuda) {
        const Term bounded = at_most(at_least(x, -152), 129), rounded = bounded + to_two_fields;
        return scaled_exp(rounded, (bounded - (rounded - to_two_fields)) * ln2 + low * ln2);
    }
    const Term rounded = normal_exponent(x + to_field);
    return apply(Op::quick_exp2, x - (rounded - to_field) + low) *
           power_of_two(x, bits_of(rounded));
}

Term sinh(Term x) {
    const Term size = absolute(x), z = x * x, half = half_exp(x);
    // (sinh x - x) / x^3, for |x| <= 1.
    const Term tail = polynomial(z, {0.16666716, 0.008330274, 0.00020372833});
    return flip_sign(
        select(is_below(size, 1), size * z * tail + size, half - 0.25 * reciprocal(half)),
        sign_of(x));
}

Term cosh(Term x) {
    const Term half = half_exp(x);
    return half + 0.25 * reciprocal(half);
}

Term tanh(Target target, Term x) {
    const Term size = absolute(x);
    return flip_sign(target == Target::cuda ? cuda_tanh(size) : cpu_tanh(size), sign_of(x));
}

} // namespace kernlet::compiler::flat::math
