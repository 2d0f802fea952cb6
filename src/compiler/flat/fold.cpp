// What the builder works out by itself. It is what addresses, loop counts and specialization
// constants need; arithmetic on floats is left to the C++ compiler.

#include "compiler/flat/term.hpp"

#include <kernlet/dtype.hpp>

#include <algorithm>
#include <bit>
#include <cstring>

namespace kernlet::compiler::flat {
namespace {

std::int64_t with_sign(std::uint64_t bits, Type type) {
    return type == Type::u32 ? std::int32_t(bits) : std::int64_t(bits);
}

std::optional<std::uint64_t> compute_float(const Node& node, Type from, std::uint64_t bits) {
    const float single = std::bit_cast<float>(std::uint32_t(bits));
    const double number = from == Type::f32 ? single : std::bit_cast<double>(bits);
    if (node.name == "from_half") {
        Float16 half;
        half.bits = bits;
        return std::bit_cast<std::uint32_t>(float(half));
    }
    if (node.name == "to_half") {
        return Float16(number).bits;
    }
    if (node.name == "absolute") {
        return bits & ~(1ULL << (width_of(from) - 1));
    }
    if (node.op == Op::convert && is_float(from)) {
        return node.type == Type::f32 ? std::bit_cast<std::uint32_t>(float(number))
                                      : std::bit_cast<std::uint64_t>(number);
    }
    return std::nullopt;
}

bool commutes(Op op) {
    return op == Op::add || op == Op::multiply || op == Op::equal ||
           (op >= Op::bit_and && op <= Op::bit_xor);
}

/// An operation on integers or bools whose second operand is the constant `known`.
std::optional<Term> fold_with_constant(Op op, Term a, Term b, std::uint64_t known) {
    Builder& builder = *a.builder;
    const std::uint64_t ones = ~0ULL >> (64 - width_of(a.type()));
    const Node inner = a.node();
    const auto operand = [&](std::size_t i) { return Term{&builder, inner.in[i]}; };
    if (op != Op::equal && commutes(op) && inner.op == op && operand(1).constant()) {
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
    case Op::bit_and: return known == 0 ? b : when(known == ones, a);
    case Op::bit_or: return known == ones ? b : when(known == 0, a);
    case Op::add:
    case Op::bit_xor:
    case Op::shift_left:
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
    if (region.kind != Region::Kind::table || node.count != 1 ||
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
                                     const std::vector<std::uint64_t>& operands) {
    const std::uint64_t a = operands.front(), b = operands.size() > 1 ? operands[1] : 0;
    if (node.op == Op::select) {
        return a ? b : operands[2];
    }
    if (node.op == Op::bitcast || node.op == Op::copy) {
        return a;
    }
    if (is_float(from) || is_float(node.type)) {
        return compute_float(node, from, a);
    }
    const std::int64_t left = with_sign(a, from), right = with_sign(b, from);
    const auto cut = [&](std::uint64_t bits) {
        return bits & (~0ULL >> (64 - width_of(node.type)));
    };
    switch (node.op) {
    case Op::add: return cut(a + b);
    case Op::subtract: return cut(a - b);
    case Op::multiply: return cut(a * b);
    case Op::divide: return b ? a / b : a;
    case Op::remainder: return b ? a % b : 0;
    case Op::divide_signed: return cut(right == -1 ? -a : right ? left / right : a);
    case Op::remainder_signed: return right == -1 || right == 0 ? 0 : cut(left % right);
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::shift_left: return cut(a << b % 64);
    case Op::shift_right: return a >> b % 64;
    case Op::shift_right_signed: return cut(left >> b % 64);
    case Op::equal: return a == b;
    case Op::less: return a < b;
    case Op::less_signed: return left < right;
    case Op::logical_not: return !a;
    case Op::convert: return cut(a);
    case Op::convert_signed: return cut(left);
    default: return std::nullopt;
    }
}

std::optional<Term> Builder::fold(Node& node) {
    if (node.in.empty() || node.op == Op::hold) {
        return std::nullopt;
    }
    const auto operand = [&](std::size_t i) { return Term{this, node.in[i]}; };
    if (node.op >= Op::load && node.op <= Op::image && operand(0).constant() == 0) {
        return constant(node.type, 0);
    }
    if (!is_pure(node.op)) {
        return has_address(node.op) ? fold_address(*this, node) : std::nullopt;
    }
    if (node.op == Op::copy || (node.op == Op::extract && operand(0).constant())) {
        return operand(0);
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
            inner.op == node.op && (node.op == Op::logical_not || node.op == Op::bitcast ||
                                    (node.name == "to_half" && inner.name == "from_half"));
        return undoes ? std::optional(Term{this, inner.in[0]}) : std::nullopt;
    }
    if (commutes(node.op) && operand(0).constant()) {
        std::swap(node.in[0], node.in[1]);
    }
    if (const auto known = operand(1).constant(); known && !is_float(operand(0).type())) {
        return fold_with_constant(node.op, operand(0), operand(1), *known);
    }
    return std::nullopt;
}

} // namespace kernlet::compiler::flat
