#include "compiler/flat/library/conversions.hpp"

#include <bit>
#include <cmath>

namespace kernlet::compiler::flat {
namespace {

Term saturated(Term x, Type type, bool is_signed, Target target) {
    Builder& code = *x.builder;
    const Term chopped = code.add(is_signed ? Op::chop_signed : Op::chop, type, {x}),
               zero = code.constant(type, 0);
    // That hardware saturates. Only between 32-bit types does it also make 0 of NaN.
    if (target == Target::cuda) {
        return type == Type::u32 && x.type() == Type::f32 ? chopped
                                                          : select(is_nan(x), zero, chopped);
    }
    const Term end = like(x, std::ldexp(1, int(width_of(type)) - int{is_signed}));
    const Term highest = code.constant(type, ones_of(type) >> int{is_signed});
    return select(less_equal(end, x), highest,
                  is_signed ? select(less(like(x, -std::ldexp(1, int(width_of(type)) - 1)), x),
                                     chopped, select(is_nan(x), zero, ~highest))
                            : select(less(like(x, 0), x), chopped, zero));
}

Term widen_half(Term half) {
    const Term size = half & 0x7fff;
    const Term normal = (size << 13) + select(less(size, like(size, 0x7c00)), like(size, 112 << 23),
                                              like(size, 224 << 23));
    const Term subnormal = bitcast(Type::u32, convert(Type::f32, size, true) * 0x1p-24);
    return bitcast(Type::f32, (half & 0x8000) << 16 |
                                  select(less(size, like(size, 0x400)), subnormal, normal));
}

Term narrow_to_half(Term x) {
    const Term word = bitcast(Type::u32, x), size = word & 0x7fffffff;
    const Term normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    // One unit in the last place of 0.5 is the smallest half, so the addition does the rounding.
    const Term subnormal =
        bitcast(Type::u32, bitcast(Type::f32, size) + 0.5) - std::bit_cast<std::uint32_t>(0.5F);
    const Term special =
        select(less(like(size, 0x7f800000), size), like(size, 0x7e00), like(size, 0x7c00));
    return (word >> 16 & 0x8000) |
           select(less(size, like(size, 143 << 23)),
                  select(less(size, like(size, 113 << 23)), subnormal, normal), special);
}

} // namespace

std::optional<Term> expand_conversion(const Node& node, const Terms& operands,
                                      const Environment& environment) {
    if (node.op == Op::to_signed || node.op == Op::to_unsigned) {
        return saturated(operands[0], node.type, node.op == Op::to_signed, environment.target);
    }
    if (environment.converts_halves || (node.op != Op::to_half && node.op != Op::from_half)) {
        return std::nullopt;
    }
    return node.op == Op::to_half ? narrow_to_half(operands[0]) : widen_half(operands[0]);
}

} // namespace kernlet::compiler::flat
