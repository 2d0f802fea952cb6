// Arithmetic, comparisons and conversions, as Metal defines them where C++ does not.

#include <algorithm>

#include "compiler/read/llvm/importer.hpp"

namespace kernlet::compiler::llvm {
namespace {

using namespace spv;

Op opcode_named(std::string_view name) {
    static const std::unordered_map<std::string_view, Op> table{{"add", OpIAdd},
                                                                {"sub", OpISub},
                                                                {"mul", OpIMul},
                                                                {"udiv", OpUDiv},
                                                                {"sdiv", OpSDiv},
                                                                {"urem", OpUMod},
                                                                {"srem", OpSRem},
                                                                {"shl", OpShiftLeftLogical},
                                                                {"lshr", OpShiftRightLogical},
                                                                {"ashr", OpShiftRightArithmetic},
                                                                {"and", OpBitwiseAnd},
                                                                {"or", OpBitwiseOr},
                                                                {"xor", OpBitwiseXor},
                                                                {"fadd", OpFAdd},
                                                                {"fsub", OpFSub},
                                                                {"fmul", OpFMul},
                                                                {"fdiv", OpFDiv},
                                                                {"fneg", OpFNegate},
                                                                {"oeq", OpFOrdEqual},
                                                                {"one", OpFOrdNotEqual},
                                                                {"olt", OpFOrdLessThan},
                                                                {"ogt", OpFOrdGreaterThan},
                                                                {"ole", OpFOrdLessThanEqual},
                                                                {"oge", OpFOrdGreaterThanEqual},
                                                                {"ueq", OpFUnordEqual},
                                                                {"une", OpFUnordNotEqual},
                                                                {"ult", OpFUnordLessThan},
                                                                {"ugt", OpFUnordGreaterThan},
                                                                {"ule", OpFUnordLessThanEqual},
                                                                {"uge", OpFUnordGreaterThanEqual}};
    const auto found = table.find(name);
    return found == table.end() ? OpNop : found->second;
}

Id as_integer(Draft& draft, Id value) {
    return draft[value].type == draft.boolean ? draft.select(value, draft.uint(1), draft.uint(0))
                                              : value;
}

Id is_set(Draft& draft, Id integer) {
    return draft.negated(draft.compare(
        OpIEqual, draft.wrapped(draft.convert(draft.word, integer), 1), draft.uint(0)));
}

/// Vulkan leaves a division by 0, and one that overflows, undefined.
Id safe_divisor(Draft& draft, Id a, Id b, bool is_signed) {
    const Id type = draft[b].type;
    Id is_safe = draft.negated(draft.compare(OpIEqual, b, draft.constant(type, 0)));
    if (is_signed) {
        const Id lowest = draft.constant(type, std::uint64_t{1} << (draft.width_of(type) - 1));
        is_safe = draft.both(is_safe, draft.negated(draft.both(
                                          draft.compare(OpIEqual, b, draft.constant(type, ~0ULL)),
                                          draft.compare(OpIEqual, a, lowest))));
    }
    return draft.select(is_safe, b, draft.constant(type, 1));
}

Id integer_operation(Importer& self, Op op, Id a, Id b, unsigned bits) {
    Draft& draft = self.draft;
    if (bits == 1) {
        return op == OpBitwiseXor && draft.known(b) == 1
                   ? draft.negated(a)
                   : is_set(draft, integer_operation(self, op, as_integer(draft, a),
                                                     as_integer(draft, b), 32));
    }
    const bool is_signed = op == OpSDiv || op == OpSRem || op == OpShiftRightArithmetic;
    a = is_signed ? draft.with_sign(a, bits) : a;
    if (op >= OpShiftRightLogical && op <= OpShiftLeftLogical) {
        b = draft.with(OpUMod, b, bits);
    } else if (is_signed || op == OpUDiv || op == OpUMod) {
        b = is_signed ? draft.with_sign(b, bits) : b;
        if (self.checks.undefined) {
            self.report(execution::FaultKind::undefined,
                        draft.compare(OpIEqual, b, draft.constant(draft[b].type, 0)), "");
        }
        b = self.is_vulkan ? safe_divisor(draft, a, b, is_signed) : b;
    } else if (op == OpISub && bits == 64) {
        // The difference of two addresses loses their region.
        Sum difference = self.as_sum(a);
        difference.add(self.as_sum(b), -1);
        if (difference.terms.size() < 2) {
            return self.total(difference);
        }
    }
    return draft.wrapped(draft.apply(op, a, b), bits);
}

Id comparison(Draft& draft, std::string_view predicate, Id a, Id b, unsigned bits) {
    if (predicate == "eq" || predicate == "ne") {
        const Id same = draft.compare(OpIEqual, a, b);
        return predicate == "eq" ? same : draft.negated(same);
    }
    const bool is_signed = predicate[0] == 's', or_equal = predicate[2] == 'e';
    if (is_signed) {
        a = draft.with_sign(a, bits);
        b = draft.with_sign(b, bits);
    }
    if ((predicate[1] == 'g') != or_equal) {
        std::swap(a, b);
    }
    const Id less = draft.compare(is_signed ? OpSLessThan : OpULessThan, a, b);
    return or_equal ? draft.negated(less) : less;
}

Id compare_pointers(Importer& self, std::string predicate, const Pointer& a, const Pointer& b) {
    Draft& draft = self.draft;
    const auto may_meet = [&](const Pointer& loaded, const Pointer& bound) {
        return loaded.regions().contains(0) && !loaded.offset.terms.empty() &&
               std::ranges::any_of(bound.regions(),
                                   [&](std::uint32_t id) { return self.shows_address(id); });
    };
    if (may_meet(a, b) || may_meet(b, a)) {
        const Id address = self.address_of(a);
        return comparison(draft, predicate, address, self.address_of(b), 64);
    }
    const Id first = self.region_number(a), second = self.region_number(b);
    Sum difference = a.offset;
    difference.add(b.offset, -1);
    const bool is_order = predicate.size() == 3;
    const Id of_regions = comparison(draft, predicate, first, second, 32);
    predicate[0] = is_order ? 's' : predicate[0];
    const Id same = draft.compare(OpIEqual, first, second);
    return draft.known(same) == 0
               ? of_regions
               : draft.select(same,
                              comparison(draft, predicate, self.total(difference),
                                         draft.constant(draft.wide, 0), 64),
                              of_regions);
}

Id to_integer(Importer& self, Id value, const Type& type, bool is_signed) {
    Draft& draft = self.draft;
    const Id real = self.convert_real(draft.single, value),
             integer = type.bits > 32 ? draft.wide : draft.word;
    // Narrow integers wrap, as they do in a conversion from int.
    Id whole =
        draft.pure(is_signed || type.bits < 32 ? OpConvertFToS : OpConvertFToU, integer, {real});
    if (self.is_vulkan) {
        whole = draft.select(draft.pure(OpIsNan, draft.boolean, {real}), draft.constant(integer, 0),
                             whole);
    }
    return draft.wrapped(whole, type.bits);
}

Id to_real(Importer& self, Id value, const Type& from, const Type& to, bool is_signed) {
    Draft& draft = self.draft;
    value =
        is_signed ? draft.with_sign(as_integer(draft, value), from.bits) : as_integer(draft, value);
    is_signed &= draft.signed_range(value).low < 0;
    const auto known = draft.known(value);
    const Id real =
        known ? draft.constant(draft.single,
                               std::bit_cast<std::uint32_t>(
                                   is_signed ? float(draft[value].range.low) : float(*known)))
              : draft.pure(is_signed ? OpConvertSToF : OpConvertUToF, draft.single, {value});
    return self.convert_real(draft.type_of(to), real);
}

Value conversion(Importer& self, std::string_view name, const Value& value, const Type& from,
                 const Type& to) {
    Draft& draft = self.draft;
    if (name == "trunc" || name == "zext" || name == "sext" || name == "ptrtoint") {
        Id integer = value.pointer ? self.address_of(*value.pointer) : as_integer(draft, value.id);
        integer = name == "sext" ? draft.with_sign(integer, from.bits) : integer;
        return to.bits == 1
                   ? is_set(draft, integer)
                   : draft.wrapped(draft.convert(draft.type_of(to), integer, name == "sext"),
                                   to.bits);
    }
    if (name == "inttoptr") {
        const Id address = draft.convert(draft.wide, value.id);
        const Pointer found = self.at_address(address);
        if (found.which == 0 && (found.region != 0 || found.offset.terms.empty())) {
            return found;
        }
        self.expect_addresses();
        return self.at_address(address);
    }
    if (name == "bitcast") {
        return self.from_cells(to, {self.as_cell(from, value)});
    }
    return to.kind == Kind::integer     ? to_integer(self, value.id, to, name == "fptosi")
           : from.kind == Kind::integer ? to_real(self, value.id, from, to, name == "sitofp")
                                        : self.convert_real(draft.type_of(to), value.id);
}

} // namespace

Id Importer::convert_real(Id type, Id value) {
    const Id from = draft[value].type;
    if (from == type) {
        return value;
    }
    if (draft[value].op == OpFConvert && from == draft.single &&
        draft[draft[value].operands[0]].type == type) {
        return draft[value].operands[0];
    }
    return draft.pure(OpFConvert, type,
                      {type == draft.single ? value : convert_real(draft.single, value)});
}

Value Importer::operate(const Instruction& each, const Frame& frame) {
    // clang mixes a half and a bfloat as halves, which hold few bfloats. Here they are floats until
    // something other than an operator takes them.
    const auto unrounded = [&](const Operand& operand) {
        const bool is_operator = each.op != Opcode::select && each.name != "bitcast";
        return is_operator && operand.slot != none ? frame.slots[operand.slot]
                                                   : value_of(operand, &frame);
    };
    const Value a = unrounded(each.operands[0]);
    const Value b = each.operands.size() > 1 ? unrounded(each.operands[1]) : a;
    const Type& type = *each.type;
    switch (each.op) {
    case Opcode::integer:
        return integer_operation(*this, opcode_named(each.name), a.id, b.id, type.bits);
    case Opcode::icmp:
        return a.pointer ? compare_pointers(*this, std::string(each.name), *a.pointer, *b.pointer)
                         : comparison(draft, each.name, as_integer(draft, a.id),
                                      as_integer(draft, b.id), type.bits);
    case Opcode::select: {
        const Value c = value_of(each.operands[2], &frame);
        return b.pointer ? Value(choose(a.id, *b.pointer, *c.pointer))
                         : draft.select(a.id, b.id, c.id);
    }
    case Opcode::cast:
        return each.name == "mix" ? a
                                  : conversion(*this, each.name, a, *each.operands[0].type, type);
    default: break;
    }
    // SPIR-V has no arithmetic on bfloat. A float holds each result closely enough to round again.
    const Id result = draft[draft[a.id].type == draft.single ? a.id : b.id].type;
    const Id computed = type.kind == Kind::brain ? draft.single : result;
    const Op op = opcode_named(each.name);
    if (op == OpNop) {
        refuse("this built-in function of clang's is no part of Metal");
    }
    spirv::Operands operands{convert_real(computed, a.id), convert_real(computed, b.id)};
    operands.resize(each.operands.size(), 0);
    if (op == OpFDiv && is_vulkan) {
        return convert_real(result, accurate_on_vulkan(*this, flat::Op::divide,
                                                       {convert_real(draft.single, a.id),
                                                        convert_real(draft.single, b.id)}));
    }
    return each.op == Opcode::fcmp ? draft.pure(op, draft.boolean, operands)
                                   : convert_real(result, draft.pure(op, computed, operands));
}

} // namespace kernlet::compiler::llvm
