#include "compiler/flat/library/floats.hpp"

namespace kernlet::compiler::flat::math {
namespace {

/// pi / 2 as a sum. All parts are positive, which keeps the sign of a zero angle.
constexpr double quarter_turn[] = {0x1.921fb4p0, 0x1.4442dp-24, 0x1.846988p-48};

/// The bits of 2 / pi, from the one that is worth 2^31.
constexpr std::uint32_t two_over_pi[] = {0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1,
                                         0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};

/// The members of an Angle, by Payne and Hanek's method.
Terms reduce_huge_angle(const Terms& operands) {
    const Term x = operands[0], significand = fraction_field(x) | 0x800000;
    // Three words of 2 / pi count. The bits before them only add whole turns.
    const Term field = exponent_field(absolute(x)), first = maximum(field, like(field, 120)) - 120;
    const auto word = [&](int i) {
        const Term index = (first >> 5) + i, shift = first & 31;
        const Term upper = x.builder->look_up(two_over_pi, index) << shift;
        return upper | x.builder->look_up(two_over_pi, index + 1) >> 1 >> (shift ^ 31);
    };
    const Terms window = {word(0), word(1), word(2)};
    // |x| in quarter turns, as two words with two bits before the point.
    const Term partial = significand * window[1];
    const Term low = partial + apply(Op::high_product, significand, window[2]);
    const Term high = significand * window[0] + apply(Op::high_product, significand, window[1]) +
                      select(less(low, partial), like(low, 1), like(low, 0));
    const Term quarters = (high + 0x20000000) >> 30;

    // The signed fraction, in three pieces that are short enough to convert exactly.
    const auto piece = [](Term bits, double unit) { return convert(Type::f32, bits, true) * unit; };
    const Term a = piece(apply(Op::shift_right_signed, high << 2, like(high, 12)), 0x1p-20);
    const Term b = piece((high & 0x3ff) << 10 | low >> 22, 0x1p-40);
    const Term c = piece(low & 0x3fffff, 0x1p-62);
    const Term sum = a + b, lost = a - sum + b + c;
    const Term rest =
        fused(sum, like(x, quarter_turn[0]), sum * quarter_turn[1] + lost * quarter_turn[0]);
    // The product makes NaN of an infinite angle.
    return {select(is_negative(x), -quarters, quarters), x * 0 + flip_sign(rest, sign_of(x))};
}

/// So many quarter turns, of which only the lowest two bits count, and about an eighth at most.
struct Angle {
    Term quarters, rest;
};

Angle reduce_angle(Library& library, Term x) {
    const Term rounded = x * (2 / pi) + rounder, n = rounded - rounder;
    Term rest = x;
    for (const double part : quarter_turn) {
        rest = fused(n, like(x, -part), rest);
    }
    const Term huge = is_above(absolute(x), 0x1p17);
    const Terms slow = library.call("reduce_huge_angle", huge, {x}, reduce_huge_angle);
    return {select(huge, slow[0], bits_of(rounded)), select(huge, slow[1], rest)};
}

Term sine(Angle angle) {
    const auto [quarters, r] = angle;
    const Term z = r * r;
    // (sin r - r) / r^3 and (cos r - 1) / r^2.
    const Term odd = polynomial(z, {-0.16666654, 0.008332106, -0.00019507846});
    const Term even = polynomial(z, {-0.5, 0.041666646, -0.0013887301, 2.443076e-05});
    // Adding 0 to the cube makes the sine of -0 come out as -0.
    const Term wave = select(is_zero(quarters & 1), (r * z + 0) * odd + r, z * even + 1);
    return flip_sign(wave, quarters >> 1 << 31);
}

/// `quarters` (0, 1 or 2, as a float) times pi / 2, plus t (1 + z tail).
Term add_quarters(Term quarters, Term t, Term z, Term tail) {
    constexpr double high = float(pi / 2), low = pi / 2 - high;
    return quarters * high + (t + (t * z * tail + quarters * low));
}

/// Quarter turns plus atan t, for |t| <= 1.
Term add_arctangent(Term quarters, Term t) {
    const Term z = t * t;
    // (atan t - t) / t^3.
    const Term tail = polynomial(z, {-0.33333153, 0.19993769, -0.14211024, 0.10665893, -0.075519934,
                                     0.043209426, -0.01636652, 0.0029203598});
    return add_quarters(quarters, t, z, tail);
}

/// (asin t - t) / t^3 of z = t^2, for |t| <= 1 / 2.
Term arcsine_tail(Term z) {
    return polynomial(z, {0.16666752, 0.074953094, 0.04546915, 0.024184778, 0.042158306});
}

/// Past 1 / 2, asin and acos use that acos |x| = 2 asin sqrt z, with z = (1 - |x|) / 2.
struct Arc {
    explicit Arc(Term x)
        : steep(is_above(absolute(x), 0.5)), z(select(steep, 0.5 - 0.5 * absolute(x), x * x)),
          chord(2 * apply(Op::sqrt, z)) {}

    Term steep, z, chord;
};

} // namespace

Term sin(Library& library, Term x) { return sine(reduce_angle(library, x)); }

Term cos(Library& library, Term x) {
    const Angle angle = reduce_angle(library, x);
    return sine({angle.quarters + 1, angle.rest});
}

Term tan(Library& library, Term x) {
    const auto [quarters, r] = reduce_angle(library, x);
    const Term z = r * r, cube = r * z;
    // (tan r - r) / r^3.
    const Term tail =
        polynomial(z, {0.33333138, 0.13339308, 0.05336847, 0.024585096, 0.002868244, 0.009536039});
    const Term t = fused(cube, tail, r), lost = fused(cube, tail, r - t);
    // A step of Newton's method makes up for the errors of both t and its reciprocal.
    const Term guess = reciprocal(-t), error = guess * lost + fused(guess, t, like(x, 1));
    return select(is_zero(quarters & 1), t, guess * error + guess);
}

Term asin(Term x) {
    const Arc arc(x);
    const Term quarters = select(arc.steep, like(x, 1), like(x, 0));
    const Term t = select(arc.steep, -arc.chord, absolute(x));
    return flip_sign(add_quarters(quarters, t, arc.z, arcsine_tail(arc.z)), sign_of(x));
}

Term acos(Term x) {
    const Arc arc(x);
    const Term quarters =
        select(arc.steep, select(is_negative(x), like(x, 2), like(x, 0)), like(x, 1));
    const Term t = select(arc.steep, flip_sign(arc.chord, sign_of(x)), -x);
    return add_quarters(quarters, t, arc.z, arcsine_tail(arc.z));
}

Term atan(Term x) {
    const Term size = absolute(x), steep = is_above(size, 1);
    const Term quarters = select(steep, like(x, 1), like(x, 0));
    return flip_sign(add_arctangent(quarters, select(steep, reciprocal(-size), size)), sign_of(x));
}

Term atan2(Term y, Term x) {
    const Term up = absolute(y), along = absolute(x), zero = like(x, 0), one = like(x, 1);
    const Term steep = less(along, up), backward = is_negative(bits_of(x));
    const Term ratio = select(steep, along, up) / select(steep, up, along);
    const Term slope = select(equal(up, along), select(is_zero(up), zero, one), ratio);
    const Term quarters = select(steep, one, select(backward, like(x, 2), zero));
    return flip_sign(add_arctangent(quarters, select(steep ^ backward, -slope, slope)), sign_of(y));
}

} // namespace kernlet::compiler::flat::math
