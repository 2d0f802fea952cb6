#include "compiler/flat/library/floats.hpp"

namespace kernlet::compiler::flat::math {
namespace {

/// A number as 2^exponent (1 + fraction), with 1 + fraction within a factor of sqrt 2 of 1.
struct Factors {
    Term exponent, fraction;
};

/// Of a normal x above 0, or where `scaled`, of x / 2^scale.
Factors normal_factors(Term x, Term scaled, int scale) {
    const Term lowest = bits_of(like(x, std::numbers::sqrt2 / 2));
    const Term carried = bitcast(x.type(), bits_of(x) + (bits_of(like(x, 1)) - lowest));
    const Term bias = select(scaled, like(x, 127 + scale), like(x, 127));
    return {convert(x.type(), exponent_field(carried), true) - bias,
            bitcast(x.type(), fraction_field(carried) + lowest) - 1};
}

Factors factors(Term x) {
    const Term subnormal = is_tiny(x);
    return normal_factors(select(subnormal, x * 0x1p64, x), subnormal, 64);
}

/// (ln(1 + f) - f) / f, for the fraction of Factors.
Term log_tail(Term f) {
    return f * polynomial(f, {-0.4999999, 0.33333948, -0.2500178, 0.19962141, -0.16570207,
                              0.1491722, -0.14308624, 0.08737377});
}

/// `finite` where x is above 0 and finite, and else the logarithm of x.
Term unless_special(Term x, Term finite) {
    const Term huge = like(x, infinity);
    return select(is_zero(x), like(x, -infinity),
                  select(less(bits_of(x), bits_of(huge)), finite, x * huge + huge));
}

/// ln(1 + u), for u >= 0. Where x is so large that x^2 + 1 is x^2, and may overflow, it is ln 2x.
Term log1p_or_log_twice(Term u, Term x) {
    const Term large = is_above(x, 0x1p28), sum = select(large, x, 1 + u);
    const auto [exponent, f] = normal_factors(sum, large, -1);
    const Term lost = select(large, like(x, 0), (u - (sum - 1)) * reciprocal(sum));
    return select(is_below(sum, infinity), exponent * ln2 + (f + (f * log_tail(f) + lost)), sum);
}

/// A number with more precision than an f32 has, as a sum.
struct Pair {
    Term high, low;
};

/// The low part gains what rounding loses, if `sum.high` is 0 or changes by a factor of 2 at most.
Pair add_product(Pair sum, Term a, Term b) {
    const Term high = fused(a, b, sum.high);
    return {high, sum.low + fused(a, b, sum.high - high)};
}

/// Of a finite number above 0, to 30 bits: an error here grows with the exponent of pow's result.
Pair precise_log2(Term x) {
    // The exponent plus c atanh s, with s = f / (2 + f).
    constexpr double c = 2 * log2e;
    const auto [exponent, f] = factors(x);
    const Term inverse = reciprocal(2 + f), s = f * inverse, z = s * s;
    const Term s_low = fused(-s, f, fused(s, like(x, -2), f)) * inverse;
    const Term low = s_low * (z * c + c) + s * (2 * log2e_low);
    // c (atanh s - s) / s^3.
    const Term tail = polynomial(z, {0.9617967, 0.5770788, 0.41192722, 0.336492});
    return add_product(add_product({exponent, low}, s, like(x, c)), z * s, tail);
}

} // namespace

Term log(Term x) {
    const auto [exponent, f] = factors(x);
    return unless_special(x, exponent * ln2 + (f * log_tail(f) + f));
}

Term log2(Term x) {
    const auto [exponent, f] = factors(x);
    return unless_special(x, (f * log_tail(f) + f) * log2e + exponent);
}

Term pow(Target target, Term x, Term y) {
    const Term size = absolute(x), zero = like(x, 0), one = like(x, 1);
    const Pair logarithm = precise_log2(size);
    const Term high = select(is_zero(x), like(x, -infinity),
                             select(is_below(size, infinity), logarithm.high, size));
    const Term product = rounded_product(y, high);
    const Term low = y * logarithm.low + fused(y, high, -product);
    const Term power = exp2(target, product, select(is_below(absolute(product), 256), low, zero));
    const Term positive = select(is_zero(y) | equal(size, one), one, power);

    const Term odd = equal(absolute(y - 2 * apply(Op::trunc, y * 0.5)), one);
    const Term real = equal(apply(Op::trunc, y), y) | !(is_negative(x) & is_below(size, infinity));
    return select(odd, flip_sign(positive, sign_of(x)),
                  select(real, positive, like(x, not_a_number)));
}

Term asinh(Term x) {
    const Term size = absolute(x), root = apply(Op::sqrt, x * x + 1);
    return flip_sign(log1p_or_log_twice(size + size * (size / (1 + root)), size), sign_of(x));
}

Term acosh(Term x) {
    const Term t = x - 1, root = apply(Op::sqrt, t * t + (t + t));
    return select(is_below(x, 1), like(x, not_a_number), log1p_or_log_twice(t + root, x));
}

Term atanh(Term x) {
    const Term size = absolute(x), twice = size + size;
    const Term result = 0.5 * log1p_or_log_twice(twice + twice * (size / (1 - size)), size);
    return select(is_above(size, 1), like(x, not_a_number), flip_sign(result, sign_of(x)));
}

} // namespace kernlet::compiler::flat::math
