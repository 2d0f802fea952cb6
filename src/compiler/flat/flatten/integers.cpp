// Integers and bools. Signs come from the opcode, and nothing is left undefined: what SPIR-V leaves
// open is as in WGSL.

#include "compiler/flat/flatten/flattener.hpp"

#include <utility>

namespace kernlet::compiler::flat {
namespace {

/// A divisor without the guard that naga has put round it.
Term bare_divisor(Term a, Term b, bool is_signed) {
    const Node node = b.node();
    if (node.op != Op::select || !b.builder->code.is_constant(node.in[1], 1)) {
        return b;
    }
    const Term bare{b.builder, node.in[2]}, lowest = like(a, 1) << (width_of(a.type()) - 1);
    const Term traps =
        is_signed ? is_zero(bare) | (equal(a, lowest) & equal(bare, like(b, -1))) : is_zero(bare);
    return traps.value == node.in[0] ? bare : b;
}

/// 1 in place of 0 and -1. Without a look at the dividend, it stays the same in all lanes if `b`
/// is.
Term safe_divisor(Term a, Term b, bool is_signed) {
    b = bare_divisor(a, b, is_signed);
    return select(is_signed ? less(b + 1, like(b, 2)) : is_zero(b), like(b, 1), b);
}

Term signed_quotient(Term a, Term b) {
    return select(equal(bare_divisor(a, b, true), like(b, -1)), -a,
                  apply(Op::divide_signed, a, safe_divisor(a, b, true)));
}

Term signed_modulo(Term a, Term b) {
    const Term rest = apply(Op::remainder_signed, a, safe_divisor(a, b, true));
    return select((!is_zero(rest)) & is_negative(rest ^ b), rest + b, rest);
}

/// `count` ones from bit 0, where `count` may be the width or more.
Term ones(Term count) {
    const unsigned width = width_of(count.type());
    return select(less(count, like(count, width)), ~(-1 << (count & (width - 1))), like(count, -1));
}

Term bit_field(spv::Op op, const Terms& x, unsigned bits) {
    const Type type = x[0].type();
    const unsigned width = width_of(type);
    const auto at_most = [&](Term given, Term most) {
        return convert(type, minimum(given, convert(given.type(), most)));
    };
    const Term offset = at_most(x.end()[-2], like(x[0], bits));
    const Term count = at_most(x.back(), bits - offset), shift = offset & (width - 1);
    if (op == spv::OpBitFieldInsert) {
        const Term field = ones(count) << shift;
        return (x[0] & ~field) | (x[1] << shift & field);
    }
    const Term field = x[0] >> shift & ones(count);
    if (op == spv::OpBitFieldUExtract) {
        return field;
    }
    const Term spare = (width - count) & (width - 1);
    return apply(Op::shift_right_signed, field << spare, spare);
}

/// The upper half of the product of two widened numbers of `bits` bits.
Term high_product(Term a, Term b, unsigned bits, bool is_signed) {
    if (bits < 64) {
        return convert(Type::u32,
                       convert(Type::u64, a, is_signed) * convert(Type::u64, b, is_signed) >> bits);
    }
    const auto low = [](Term x) { return x & 0xffffffff; };
    const Term first = (a >> 32) * low(b) + (low(a) * low(b) >> 32);
    const Term second = low(a) * (b >> 32) + low(first);
    const Term high = (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
    const auto if_negative = [](Term x, Term value) {
        return select(is_negative(x), value, like(x, 0));
    };
    return is_signed ? high - if_negative(a, b) - if_negative(b, a) : high;
}

/// The instructions that give a struct of a result and its carry.
void flatten_with_carry(Flattener& self, const Instruction& each) {
    const Number number = self.number_in(each[0]);
    const bool is_signed = each.op == spv::OpSMulExtended;
    const Terms a = self.widened(each[0], is_signed), b = self.widened(each[1], is_signed);
    Terms results(2 * a.size());
    for (std::size_t i = 0; i < a.size(); ++i) {
        const auto flag = [&](Term holds) { return select(holds, like(a[i], 1), like(a[i], 0)); };
        Term &low = results[i], &high = results[a.size() + i];
        if (each.op == spv::OpIAddCarry) {
            low = number.narrow(a[i] + b[i]);
            high = flag(less(low, a[i]));
        } else if (each.op == spv::OpISubBorrow) {
            low = number.narrow(a[i] - b[i]);
            high = flag(less(a[i], b[i]));
        } else {
            low = number.narrow(a[i] * b[i]);
            high = number.narrow(high_product(a[i], b[i], number.bits, is_signed));
        }
    }
    self.define(each, results);
}

Term saturating_sum(Term a, Term b, Number number, bool is_signed) {
    a = number.widen(number.narrow(a), is_signed);
    const Term sum = number.widen(number.narrow(a + b), is_signed);
    if (!is_signed) {
        return select(less(sum, a), like(a, -1), sum);
    }
    const Term highest = (like(a, 1) << (number.bits - 1)) - 1;
    return select(is_negative((a ^ sum) & (b ^ sum)), select(is_negative(a), ~highest, highest),
                  sum);
}

void flatten_dot(Flattener& self, const Instruction& each) {
    const unsigned kind = (each.op - spv::OpSDot) % 3;
    const bool first_signed = kind != 1, second_signed = kind == 0;
    const Number number = self.number_of(each.type);
    const Terms a = self.widened(each[0], first_signed), b = self.widened(each[1], second_signed);
    Term sum = self.code.constant(number.stored(), 0);
    if (a.size() == 1) {
        constexpr Op packed[] = {Op::dot_signed, Op::dot_unsigned, Op::dot_mixed};
        sum = convert(sum.type(), apply(packed[kind], a[0], b[0]), true);
    }
    for (std::size_t i = 0; a.size() > 1 && i < a.size(); ++i) {
        sum = sum +
              convert(sum.type(), a[i], first_signed) * convert(sum.type(), b[i], second_signed);
    }
    if (each.op >= spv::OpSDotAccSat) {
        sum = saturating_sum(sum, self.widened(each[2], first_signed)[0], number, first_signed);
    }
    self.finish(each, {sum});
}

bool reads_signs(spv::Op op) {
    switch (op) {
    case spv::OpSDiv:
    case spv::OpSRem:
    case spv::OpSMod:
    case spv::OpSConvert:
    case spv::OpShiftRightArithmetic:
    case spv::OpSLessThan:
    case spv::OpSGreaterThan:
    case spv::OpSLessThanEqual:
    case spv::OpSGreaterThanEqual: return true;
    default: return false;
    }
}

Term operate(spv::Op op, const Terms& x, Number result) {
    const Term a = x.front(), b = x.back();
    const auto amount = [&] { return convert(a.type(), b) & (result.bits - 1); };
    switch (op) {
    case spv::OpSNegate: return -a;
    case spv::OpIAdd: return a + b;
    case spv::OpISub: return a - b;
    case spv::OpIMul: return a * b;
    case spv::OpUDiv: return a / safe_divisor(a, b, false);
    case spv::OpUMod: return apply(Op::remainder, a, safe_divisor(a, b, false));
    case spv::OpSDiv: return signed_quotient(a, b);
    case spv::OpSRem: return apply(Op::remainder_signed, a, safe_divisor(a, b, true));
    case spv::OpSMod: return signed_modulo(a, b);
    case spv::OpUConvert:
    case spv::OpSConvert: return convert(result.stored(), a, op == spv::OpSConvert);
    case spv::OpShiftLeftLogical: return a << amount();
    case spv::OpShiftRightLogical: return a >> amount();
    case spv::OpShiftRightArithmetic: return apply(Op::shift_right_signed, a, amount());
    case spv::OpLogicalOr:
    case spv::OpBitwiseOr: return a | b;
    case spv::OpLogicalAnd:
    case spv::OpBitwiseAnd: return a & b;
    case spv::OpLogicalNotEqual:
    case spv::OpBitwiseXor: return a ^ b;
    case spv::OpLogicalNot: return !a;
    case spv::OpNot: return ~a;
    case spv::OpBitFieldInsert:
    case spv::OpBitFieldSExtract:
    case spv::OpBitFieldUExtract: return bit_field(op, x, result.bits);
    case spv::OpBitReverse: return apply(Op::reverse_bits, a) >> (width_of(a.type()) - result.bits);
    case spv::OpBitCount: return convert(result.stored(), apply(Op::count_bits, a));
    case spv::OpLogicalEqual:
    case spv::OpIEqual: return equal(a, b);
    case spv::OpINotEqual: return !equal(a, b);
    case spv::OpULessThan: return less(a, b);
    case spv::OpUGreaterThan: return less(b, a);
    case spv::OpULessThanEqual: return !less(b, a);
    case spv::OpUGreaterThanEqual: return !less(a, b);
    case spv::OpSLessThan: return less_signed(a, b);
    case spv::OpSGreaterThan: return less_signed(b, a);
    case spv::OpSLessThanEqual: return !less_signed(b, a);
    default: return !less_signed(a, b);
    }
}

bool is_integer_operation(spv::Op op) {
    const auto between = [&](spv::Op first, spv::Op last) { return op >= first && op <= last; };
    return op == spv::OpSNegate || op == spv::OpIAdd || op == spv::OpISub || op == spv::OpIMul ||
           between(spv::OpUDiv, spv::OpSDiv) || between(spv::OpUMod, spv::OpSMod) ||
           between(spv::OpUConvert, spv::OpSConvert) ||
           between(spv::OpLogicalEqual, spv::OpLogicalNot) ||
           between(spv::OpIEqual, spv::OpSLessThanEqual) ||
           between(spv::OpShiftRightLogical, spv::OpBitCount);
}

} // namespace

bool flatten_integer(Flattener& self, const Instruction& each) {
    if (is_integer_operation(each.op)) {
        const Number result = self.number_of(each.type);
        map_components(self, each, 0, reads_signs(each.op),
                       [&](const Terms& x) { return operate(each.op, x, result); });
    } else if (each.op >= spv::OpIAddCarry && each.op <= spv::OpSMulExtended) {
        flatten_with_carry(self, each);
    } else if (each.op >= spv::OpSDot && each.op <= spv::OpSUDotAccSat) {
        flatten_dot(self, each);
    } else if (each.op == spv::OpAny || each.op == spv::OpAll) {
        Term result = self.code.boolean(each.op == spv::OpAll);
        for (const Term& component : self.scalars(each[0])) {
            result = each.op == spv::OpAll ? result & component : result | component;
        }
        self.define(each, Terms{result});
    } else {
        return false;
    }
    return true;
}

} // namespace kernlet::compiler::flat
