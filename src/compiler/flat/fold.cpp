// What the builder works out by itself.

#include "compiler/flat/term.hpp"

#include <algorithm>
#include <bit>

namespace kernlet::compiler::flat {
namespace {

bool commutes(Op op) { return has(op, Operation::commutes); }

/// An operation on integers or bools whose second operand is the constant `known`.
std::optional<Term> fold_with_constant(Op op, Term a, Term b, std::uint64_t known) {
    Builder& builder = *a.builder;
    const std::uint64_t ones = ones_of(a.type());
    const Node inner = a.node();
    const auto operand = [&](std::size_t i) { return Term{&builder, inner.in[i]}; };
    if (op != Op::equal && op != Op::high_product && commutes(op) && inner.op == op &&
        operand(1).constant()) {
        return apply(op, operand(0), apply(op, operand(1), b));
    }
    const auto when = [](bool holds, Term result) {
        return holds ? std::optional(result) : std::nullopt;
    };
    const bool power = std::has_single_bit(known);
    switch (op) {
    case Op::subtract: return a + builder.constant(a.type(), -known);
    case Op::multiply: return known == 0 ? b : when(known == 1, a);
    case Op::divide: return power ? std::optional(a >> std::countr_zero(known)) : std::nullopt;
    case Op::remainder: return power ? std::optional(a & (b - 1)) : std::nullopt;
    case Op::bit_and: {
        // These two let the parts of a word that are put together again fold to that word.
        const auto shifted = inner.op == Op::shift_right ? operand(1).constant() : std::nullopt;
        return known == 0
                   ? b
                   : when((known & ones >> shifted.value_or(0)) == ones >> shifted.value_or(0), a);
    }
    case Op::shift_left: {
        const bool is_masked = inner.op == Op::bit_and && operand(1).constant();
        const Node part = is_masked ? operand(0).node() : inner;
        if (part.op == Op::shift_right && part.in[1] == b.value) {
            return Term{&builder, part.in[0]} & (is_masked ? operand(1) : like(a, -1)) << b;
        }
        return when(known == 0, a);
    }
    case Op::bit_or: return known == ones ? b : when(known == 0, a);
    case Op::add:
    case Op::bit_xor:
    case Op::shift_right:
    case Op::shift_right_signed: return when(known == 0, a);
    case Op::less:
        if (a.type() == Type::u32 && builder.code.upper_bound(a.value) < known) {
            return builder.boolean(true);
        }
        return when(known == 0, builder.boolean(false));
    case Op::equal:
        if (inner.op == Op::select && operand(1).constant() && operand(2).constant()) {
            return select(operand(0), equal(operand(1), b), equal(operand(2), b));
        }
        return std::nullopt;
    default: return std::nullopt;
    }
}

std::optional<Term> fold_select(Term condition, Term a, Term b) {
    if (const auto known = condition.constant(); known || a.value == b.value) {
        return known.value_or(1) ? a : b;
    }
    if (a.type() == Type::boolean && b.constant()) {
        return *b.constant() ? (!condition) | a : condition & a;
    }
    if (a.type() == Type::boolean && a.constant()) {
        return *a.constant() ? condition | b : (!condition) & b;
    }
    return std::nullopt;
}

/// Moves constant parts of an address into its offset, and reads what a table holds there.
std::optional<Term> fold_address(Builder& builder, Node& node) {
    for (const std::size_t i : {1, 2}) {
        if (const auto known = Term{&builder, node.in[i]}.constant()) {
            node.access.offset += *known * (i == 1 ? node.access.stride : 1);
            node.in[i] = builder.uint(0).value;
        }
    }
    const Region& region = builder.code.region_of(node);
    if (node.op != Op::load || region.kind != Region::Kind::table || node.count != 1 ||
        !builder.code.has_fixed_address(node) || node.access.offset >= region.size) {
        return std::nullopt;
    }
    std::uint64_t bits = 0;
    region.bytes.copy(reinterpret_cast<char*>(&bits), node.access.bytes, node.access.offset);
    return select({&builder, node.in[0]}, builder.constant(node.type, bits),
                  builder.constant(node.type, 0));
}

} // namespace

std::optional<std::uint64_t> compute(const Node& node, Type from,
                                     std::span<const std::uint64_t> operands) {
    const auto function = row_of(node.op).compute;
    const auto bits = function ? function({from, node.type, operands[0],
                                           operands[operands.size() > 1], operands.back()})
                               : std::nullopt;
    return bits ? std::optional(*bits & ones_of(node.type)) : std::nullopt;
}

std::optional<Term> Builder::fold(Node& node) {
    if (node.in.empty() || node.op == Op::hold) {
        return std::nullopt;
    }
    const auto operand = [&](std::size_t i) { return Term{this, node.in[i]}; };
    if (is_guarded(node.op) && operand(0).constant() == 0) {
        return node.op == Op::load_or ? operand(3) : constant(node.type, 0);
    }
    if (!is_pure(node.op)) {
        return has_address(node.op) ? fold_address(*this, node) : std::nullopt;
    }
    if (node.op == Op::copy) {
        return operand(0);
    }
    if ((node.op == Op::lane || node.op == Op::permute) && operand(0).constant()) {
        return operand(0);
    }
    if (const auto known = operand(0).constant(); known && node.op == Op::lane_bits) {
        return uint(*known ? ~0U >> (32 - code.lanes) : 0);
    }
    if (node.op == Op::extract) {
        return operand(0).constant() ? std::optional(constant(node.type, 0)) : std::nullopt;
    }
    if (std::ranges::all_of(node.in, [&](Value each) { return code[each].op == Op::constant; })) {
        std::vector<std::uint64_t> operands;
        for (const Value each : node.in) {
            operands.push_back(code[each].bits);
        }
        if (const auto bits = compute(node, operand(0).type(), operands)) {
            return constant(node.type, *bits);
        }
    }
    if (node.op == Op::select) {
        return fold_select(operand(0), operand(1), operand(2));
    }
    if (node.in.size() == 1) {
        const Node& inner = operand(0).node();
        if (node.op >= Op::bitcast && node.op <= Op::convert_signed && inner.type == node.type) {
            return operand(0);
        }
        const bool undoes =
            (inner.op == node.op && (node.op == Op::logical_not || node.op == Op::bitcast)) ||
            (node.op == Op::to_half && inner.op == Op::from_half);
        return undoes ? std::optional(Term{this, inner.in[0]}) : std::nullopt;
    }
    if (commutes(node.op) && operand(0).constant()) {
        std::swap(node.in[0], node.in[1]);
    }
    if (const auto known = operand(1).constant(); known && !is_float(operand(0).type())) {
        return fold_with_constant(node.op, operand(0), operand(1), *known);
    }
    if (const Node& a = operand(0).node(), &b = operand(1).node();
        node.op == Op::bit_or && a.op == Op::bit_and && b.op == Op::bit_and && a.in[0] == b.in[0] &&
        code[a.in[1]].op == Op::constant && code[b.in[1]].op == Op::constant) {
        const Term word{this, a.in[0]};
        return word & constant(node.type, code[a.in[1]].bits | code[b.in[1]].bits);
    }
    return std::nullopt;
}

} // namespace kernlet::compiler::flat
