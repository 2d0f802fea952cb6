#include "compiler/flat/library/floats.hpp"

#include <numbers>

namespace kernlet::compiler::flat::math {
namespace {

/// The bits of 2 / pi, from the one that is worth 2^31, as far as the largest f64 needs them.
constexpr std::uint32_t two_over_pi[] = {
    0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab,
    0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e, 0xe88235f5,
    0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b, 0x1ff897ff,
    0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d, 0x7527bac7,
    0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046};

/// One of three parts whose sum is pi / 2. All are positive, which keeps the sign of a zero angle.
Term quarter_turn(Term x, int part, double factor = 1) {
    constexpr double single[] = {0x1.921fb4p0, 0x1.4442dp-24, 0x1.846988p-48};
    constexpr double wide[] = {0x1.921fb54442d18p0, 0x1.1a62633145c06p-54, 0x1.c1cd129024e08p-107};
    return by_width(x, factor * single[part], factor * wide[part]);
}

/// Three words of 2 / pi, as wide as x. The bits before them only add whole turns to the product
/// with x, and those after them too little to matter.
Terms window_of_two_over_pi(Term x) {
    Builder& builder = *x.builder;
    const Term first =
        minimum(exponent_field(absolute(x)) + (30 - exponent_bias(x) - fraction_bits(x)),
                builder.uint(1023));
    const Term index = first >> 5, shift = first & 31;
    const auto piece = [&](int i) {
        const Term high = builder.look_up(two_over_pi, index + i);
        return high << shift | builder.look_up(two_over_pi, index + (i + 1)) >> 1 >> (shift ^ 31);
    };
    Terms words;
    for (int i = 0; i < 3; ++i) {
        if (is_single(x)) {
            words.push_back(piece(i));
        } else {
            const Term high = convert(Type::u64, piece(2 * i)) << 32;
            words.push_back(high | convert(Type::u64, piece(2 * i + 1)));
        }
    }
    return words;
}

/// The members of an Angle, by Payne and Hanek's method.
Terms reduce_huge_angle(const Terms& operands) {
    const Term x = operands[0];
    const int width = int(width_of(x.type()));
    const Terms window = window_of_two_over_pi(x);
    const Term significand = fraction_field(x) | std::ldexp(1, fraction_bits(x));
    // |x| in quarter turns, as two words with two bits before the point.
    const Term partial = significand * window[1];
    const Term low = partial + apply(Op::high_product, significand, window[2]);
    const Term high = significand * window[0] + apply(Op::high_product, significand, window[1]) +
                      select(less(low, partial), like(low, 1), like(low, 0));
    const Term quarters = (high + std::ldexp(1, width - 3)) >> (width - 2);

    // The signed fraction, in three pieces that are short enough to convert exactly.
    const int cut = width / 3;
    const auto piece = [&](Term bits, int exponent) {
        return convert(x.type(), bits, true) * std::ldexp(1, exponent);
    };
    const Term a =
        piece(apply(Op::shift_right_signed, high << 2, like(high, cut + 2)), 2 - width + cut);
    const Term b = piece((high & ((1 << cut) - 1)) << cut | low >> (width - cut), 2 - width - cut);
    const Term c = piece(low << cut >> cut, 2 - 2 * width);
    const Term sum = a + b, lost = a - sum + b + c;
    const Term rest =
        fused(sum, quarter_turn(x, 0), fused(sum, quarter_turn(x, 1), lost * quarter_turn(x, 0)));

    return {select(is_negative(x), -quarters, quarters),
            select(is_below(absolute(x), infinity), flip_sign(rest, sign_of(x)),
                   like(x, not_a_number))};
}

/// So many quarter turns, of which only the lowest two bits count, and about an eighth at most.
struct Angle {
    Term quarters, rest;
};

Angle reduce_angle(Library& library, Term x) {
    const Term rounded = fused(x, like(x, 2 / std::numbers::pi), rounder(x));
    const Term n = rounded - rounder(x);
    Term rest = x;
    for (int part = 0; part < 3; ++part) {
        rest = fused(n, quarter_turn(x, part, -1), rest);
    }
    const Term huge = less(by_width(x, 0x1p17, 0x1p40), absolute(x));
    const Terms slow = library.call("reduce_huge_angle", huge, {x}, reduce_huge_angle);
    return {select(huge, slow[0], bits_of(rounded)), select(huge, slow[1], rest)};
}

Term sine(Angle angle) {
    const auto [quarters, r] = angle;
    const Term z = r * r;
    // (sin r - r) / r^3 and (cos r - 1) / r^2.
    const Term odd =
        polynomial(z, {-0.16666654, 0.008332106, -0.00019507846},
                   {-0.1666666666666663, 0.008333333333321855, -0.00019841269829376097,
                    2.7557313546136895e-06, -2.505073576192993e-08, 1.5895521129027194e-10});
    const Term even =
        polynomial(z, {-0.5, 0.041666646, -0.0013887301, 2.443076e-05},
                   {-0.5, 0.041666666666666595, -0.0013888888888873338, 2.4801587288997515e-05,
                    -2.7557314215321967e-07, 2.087570511998651e-09, -1.1358733131054718e-11});
    // Adding 0 to the cube makes the sine of -0 come out as -0.
    const Term wave = select(is_zero(quarters & 1), fused(fused(r, z, like(r, 0)), odd, r),
                             fused(z, even, like(r, 1)));
    return flip_sign(wave, quarters >> 1 << (width_of(r.type()) - 1));
}

/// `quarters` (0, 1 or 2, as a float) times pi / 2, plus t (1 + z tail).
Term add_quarters(Term quarters, Term t, Term z, Term tail) {
    const Term low = quarters * by_width(t, -0x1.777a5cp-25, 0x1.1a62633145c07p-54);
    return fused(quarters, like(t, std::numbers::pi / 2), t + fused(t * z, tail, low));
}

/// Quarter turns plus atan t, for |t| <= 1.
Term add_arctangent(Term quarters, Term t) {
    const Term z = t * t;
    // (atan t - t) / t^3.
    return add_quarters(
        quarters, t, z,
        polynomial(z,
                   {-0.33333153, 0.19993769, -0.14211024, 0.10665893, -0.075519934, 0.043209426,
                    -0.01636652, 0.0029203598},
                   {-0.3333333333333307,     0.19999999999951748,    -0.1428571428258809,
                    0.11111111007343442,     -0.09090907007832723,   0.07692279889329974,
                    -0.06666404426619839,    0.05880529826597112,    -0.052535268608126524,
                    0.04722348632550136,     -0.04219244311593212,   0.03664317582267123,
                    -0.02990577422976643,    0.021987112591074647,   -0.013902611199660148,
                    0.007197908054835854,    -0.0028856202066567453, 0.0008315629745777905,
                    -0.00015221179959500414, 1.32300600388792e-05}));
}

/// (asin t - t) / t^3 of z = t^2, for |t| <= 1 / 2.
Term arcsine_tail(Term z) {
    return polynomial(z, {0.16666752, 0.074953094, 0.04546915, 0.024184778, 0.042158306},
                      {0.16666666666665408, 0.07500000000337102, 0.044642856828270294,
                       0.030381959138964843, 0.022371758009352437, 0.01735970530413004,
                       0.013885230747481032, 0.012169239258449925, 0.006527867861642656,
                       0.01952853179355127, -0.01622463521857428, 0.03191251113955126});
}

/// Past 1 / 2, asin and acos use that acos |x| = 2 asin sqrt z, with z = (1 - |x|) / 2.
struct Arc {
    explicit Arc(Term x)
        : steep(is_above(absolute(x), 0.5)),
          z(select(steep, fused(absolute(x), like(x, -0.5), like(x, 0.5)), x * x)),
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
    const Term tail = polynomial(
        z, {0.33333138, 0.13339308, 0.05336847, 0.024585096, 0.002868244, 0.009536039},
        {0.33333333333332776, 0.1333333333341481, 0.05396825392658129, 0.021869489611053793,
         0.008863219135354537, 0.0035922893413475225, 0.001454756352368558, 0.0005950716377168002,
         0.00022235921071264394, 0.0001365684055528586, -2.6447051666359046e-05,
         8.95086478312201e-05, -4.49071269686354e-05, 2.0870648018603016e-05});
    const Term t = fused(cube, tail, r), lost = fused(cube, tail, r - t);
    // A step of Newton's method makes up for the errors of both t and its reciprocal.
    const Term guess = reciprocal(-t), error = fused(guess, lost, fused(guess, t, like(x, 1)));
    return select(is_zero(quarters & 1), t, fused(guess, error, guess));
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
