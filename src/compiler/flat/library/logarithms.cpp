#include "compiler/flat/library/floats.hpp"

#include <numbers>
#include <optional>

namespace kernlet::compiler::flat::math {
namespace {

using std::numbers::ln2, std::numbers::log2e;

/// A number as 2^exponent (1 + fraction), with 1 + fraction within a factor of sqrt 2 of 1.
struct Factors {
    Term exponent, fraction;
};

/// Of a normal x above 0, or where `scaled`, of x / 2^scale.
Factors normal_factors(Term x, Term scaled, int scale) {
    const Term lowest = bits_of(like(x, std::numbers::sqrt2 / 2));
    const Term carried = bitcast(x.type(), bits_of(x) + (bits_of(like(x, 1)) - lowest));
    const Term bias = select(scaled, like(x, exponent_bias(x) + scale), like(x, exponent_bias(x)));
    return {convert(x.type(), exponent_field(carried), true) - bias,
            bitcast(x.type(), fraction_field(carried) + lowest) - 1};
}

Factors factors(Term x) {
    const Term subnormal = is_below(x, smallest_normal(x));
    return normal_factors(select(subnormal, x * 0x1p64, x), subnormal, 64);
}

/// ln(1 + f) + small, for the fraction of Factors.
Term log_of_fraction(Term f, std::optional<Term> small = {}) {
    // For f32, (ln(1 + f) - f) / f^2. For f64 that would take 20 terms, so with s = f / (2 + f),
    // ln(1 + f) = 2 atanh s = f - s (f - s^2 tail), where the tail is (2 atanh s - 2s) / s^3.
    Term a, b;
    if (is_single(f)) {
        a = f;
        b = f * polynomial(f, {-0.4999999, 0.33333948, -0.2500178, 0.19962141, -0.16570207,
                               0.1491722, -0.14308624, 0.08737377});
    } else {
        a = f / (2 + f);
        b = fused(a * a,
                  polynomial(a * a, {0.6666666666666735, 0.399999999994103, 0.28571428743319366,
                                     0.22222198479715818, 0.18183569133391525, 0.15313927897144788,
                                     0.14797179778157293}),
                  -f);
    }
    return small ? f + fused(a, b, *small) : fused(a, b, f);
}

/// `finite` where x is above 0 and finite, and else the logarithm of x.
Term unless_special(Term x, Term finite) {
    const Term huge = like(x, infinity);
    return select(is_zero(x), like(x, -infinity),
                  select(less(bits_of(x), bits_of(huge)), finite, fused(x, huge, huge)));
}

/// ln(1 + u), for u >= 0. Where x is so large that x^2 + 1 is x^2, and may overflow, it is ln 2x.
Term log1p_or_log_twice(Pair u, Term x) {
    const Term large = is_above(x, 0x1p28), sum = select(large, x, 1 + u.high);
    const auto [exponent, fraction] = normal_factors(sum, large, -1);
    const Term lost = select(large, like(x, 0), (u.high - (sum - 1) + u.low) * reciprocal(sum));
    return select(is_below(sum, infinity),
                  fused(exponent, like(x, ln2), log_of_fraction(fraction, lost)), sum);
}

/// Of a finite number above 0. An error here grows with the exponent of pow's result, so this has
/// 7 more bits than an f32, or 11 more than an f64.
Pair precise_log2(Term x) {
    // The exponent plus c atanh s, with c = 2 / ln 2 and s = f / (2 + f).
    const auto [exponent, f] = factors(x);
    const Term inverse = reciprocal(2 + f), s = rounded_product(f, inverse);
    const Term s_low = fused(-s, f, fused(s, like(x, -2), f)) * inverse;
    const Term z = rounded_product(s, s), cube = rounded_product(z, s);
    const double c = 2 * log2e;
    const Term slope = polynomial(z, {c, c}, {c, c, c});
    const Term low = fused(s_low, slope, s * by_width(x, 0x1.4ae0cp-25, 0x1.777d0ffda0d24p-55));
    const Pair linear = add_product({exponent, low}, s, like(x, c));
    if (is_single(x)) {
        // c (atanh s - s) / s^3.
        return add_product(linear, cube,
                           polynomial(z, {0.9617967, 0.5770788, 0.41192722, 0.336492}));
    }
    // The same, as c / 3 in two parts and c (atanh s - s - s^3 / 3) / s^5.
    const Pair tail =
        add_product({like(x, 0x1.ec709dc3a03fdp-1), like(x, 0x1.d27f05548af0cp-55)}, z,
                    polynomial(z, {0.577078016355618, 0.41219858309193447, 0.3205989022753443,
                                   0.26230770091115596, 0.22198400995735457, 0.19125482916054376,
                                   0.19038890360939056}));
    const Term cube_low = fused(fused(s, s, -z), s, fused(z, s, -cube));
    return add_product({linear.high, fused(cube, tail.low, fused(cube_low, tail.high, linear.low))},
                       cube, tail.high);
}

} // namespace

Term log(Term x) {
    const auto [exponent, fraction] = factors(x);
    return unless_special(x, fused(exponent, like(x, ln2), log_of_fraction(fraction)));
}

Term log2(Term x) {
    const auto [exponent, fraction] = factors(x);
    return unless_special(x, fused(log_of_fraction(fraction), like(x, log2e), exponent));
}

Term pow(Target target, Term x, Term y) {
    const Term size = absolute(x), zero = like(x, 0), one = like(x, 1);
    const Pair logarithm = precise_log2(size);
    const Term high = select(is_zero(x), like(x, -infinity),
                             select(is_below(size, infinity), logarithm.high, size));
    const Term product = rounded_product(y, high);
    const Term low = fused(y, logarithm.low, fused(y, high, -product));
    const Term power = exp2(target, product, select(is_below(absolute(product), 2048), low, zero));
    const Term positive = select(is_zero(y) | equal(size, one), one, power);

    const Term odd = equal(absolute(fused(apply(Op::trunc, y * 0.5), like(y, -2), y)), one);
    const Term real = equal(apply(Op::trunc, y), y) | !(is_negative(x) & is_below(size, infinity));
    return select(odd, flip_sign(positive, sign_of(x)),
                  select(real, positive, like(x, not_a_number)));
}

Term asinh(Term x) {
    const Term size = absolute(x), root = apply(Op::sqrt, fused(x, x, like(x, 1)));
    const Pair u = add_product({size, like(x, 0)}, size, size / (1 + root));
    return flip_sign(log1p_or_log_twice(u, size), sign_of(x));
}

Term acosh(Term x) {
    const Term t = x - 1, root = apply(Op::sqrt, fused(t, t, t + t)), u = root + t;
    return select(is_below(x, 1), like(x, not_a_number), log1p_or_log_twice({u, root - u + t}, x));
}

Term atanh(Term x) {
    const Term size = absolute(x), twice = size + size;
    const Pair u = add_product({twice, like(x, 0)}, twice, size / (1 - size));
    return select(is_above(size, 1), like(x, not_a_number),
                  flip_sign(0.5 * log1p_or_log_twice(u, size), sign_of(x)));
}

} // namespace kernlet::compiler::flat::math
