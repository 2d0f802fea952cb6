// The functions whose results are exact, and the choice among all.

#include "compiler/flat/library/math.hpp"

#include "compiler/flat/library/floats.hpp"

#include <stdexcept>

namespace kernlet::compiler::flat {
namespace math {
namespace {

Term clamp_signed(Term n, int low, int high) {
    n = select(less_signed(n, like(n, low)), like(n, low), n);
    return select(less_signed(like(n, high), n), like(n, high), n);
}

/// Three factors span all exponents. The most extreme comes last, so a product before it is
/// subnormal only if the result is zero, and nothing is rounded twice.
Term ldexp(Term x, Term n) {
    const int bias = exponent_bias(x);
    const Term last = clamp_signed(n, 1 - bias, bias);
    const Term middle = clamp_signed(n - last, 1 - bias, bias);
    for (const Term part : {clamp_signed(n - last - middle, 1 - bias, bias), middle, last}) {
        x = rounded_product(x, power_of_two(x, part + bias));
    }
    return x;
}

struct Decomposed {
    Term significand, exponent;
};

Decomposed frexp(Term x) {
    const Term size = absolute(x), subnormal = is_below(size, smallest_normal(x));
    const Term normal = select(subnormal, size * 0x1p64, size);
    const Term ordinary = is_above(size, 0) & is_below(size, infinity);
    const Term significand = fraction_field(normal) | bits_of(like(x, 0.5)) | sign_of(x);
    const Term field = exponent_field(normal), bias = like(field, exponent_bias(x) - 1);
    return {select(ordinary, bitcast(x.type(), significand), x),
            select(ordinary, field - select(subnormal, bias + 64, bias), like(field, 0))};
}

Term fraction_of(Term x) {
    const Term size = absolute(x), fraction = size - apply(Op::trunc, size);
    return flip_sign(select(equal(size, like(x, infinity)), like(x, 0), fraction), sign_of(x));
}

/// For operands without a sign, whose quotient's whole part fits a significand. Rounding can make
/// that one too large, but the rest is exact either way.
Term short_remainder(Term a, Term b) {
    const Term rest = fused(-apply(Op::trunc, a / b), b, a);
    return select(is_negative(rest), rest + b, rest);
}

/// Long division, with a significand's worth of the quotient in each round.
Terms long_remainder(const Terms& operands) {
    const Term a = operands[0], b = operands[1];
    Builder& builder = *a.builder;
    Label header, after;
    builder.jump(header, {a, frexp(a).exponent - frexp(b).exponent});
    const Terms state = builder.place_header(header);
    const Term shift = clamp_signed(state[1] - fraction_bits(a), 0, 4096);
    const Term rest = short_remainder(state[0], ldexp(b, shift));
    builder.branch(!is_zero(shift), header, {rest, shift}, after, {rest});
    return builder.place(after);
}

Term fmod(Library& library, Term x, Term y) {
    const Term a = absolute(x), b = absolute(y);
    const Term huge =
        is_above(a / b, std::ldexp(1, fraction_bits(x))) & is_above(b, 0) & is_below(a, infinity);
    const Term slow = library.call("long_remainder", huge, {a, b}, long_remainder).front();
    return flip_sign(select(huge, slow, select(less(a, b), a, short_remainder(a, b))), sign_of(x));
}

/// If an operand were fused with some of the sums that use it, they would see another number.
Term settled(Term x) {
    const Node node = x.node();
    if (node.op == Op::negate) {
        return -settled({x.builder, node.in[0]});
    }
    return node.op == Op::multiply
               ? rounded_product({x.builder, node.in[0]}, {x.builder, node.in[1]})
               : x;
}

} // namespace
} // namespace math

Term elementary(Library& library, Op op, const Terms& x) {
    const Term a = math::settled(x.front());
    const Term b = op == Op::ldexp ? x.back() : math::settled(x.back());
    switch (op) {
    case Op::sin: return math::sin(library, a);
    case Op::cos: return math::cos(library, a);
    case Op::tan: return math::tan(library, a);
    case Op::asin: return math::asin(a);
    case Op::acos: return math::acos(a);
    case Op::atan: return math::atan(a);
    case Op::sinh: return math::sinh(a);
    case Op::cosh: return math::cosh(a);
    case Op::tanh: return math::tanh(library.target, a);
    case Op::asinh: return math::asinh(a);
    case Op::acosh: return math::acosh(a);
    case Op::atanh: return math::atanh(a);
    case Op::atan2: return math::atan2(a, b);
    case Op::pow: return math::pow(library.target, a, b);
    case Op::exp: return math::exp(library.target, a);
    case Op::log: return math::log(a);
    case Op::exp2: return math::exp2(library.target, a);
    case Op::log2: return math::log2(a);
    case Op::fmod: return math::fmod(library, a, b);
    case Op::ldexp: return math::ldexp(a, b);
    case Op::fraction_of: return math::fraction_of(a);
    case Op::significand_of: return math::frexp(a).significand;
    case Op::exponent_of: return math::frexp(a).exponent;
    default: throw std::logic_error("not an elementary function");
    }
}

} // namespace kernlet::compiler::flat
