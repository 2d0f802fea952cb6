#include "compiler/flat/code.hpp"

#include "core/round_up.hpp"

#include <algorithm>

namespace kernlet::compiler::flat {

bool Code::dominates(BlockId block, BlockId later) const {
    while (later > block) {
        later = blocks[later].dominator;
    }
    return later == block;
}

std::uint32_t Code::upper_bound(Value value, int depth) const {
    constexpr std::uint64_t any = ~0U;
    const Node& node = nodes[value];
    if (node.op == Op::constant) {
        return node.bits;
    }
    if (node.op == Op::input && (node.bits == local_index || node.bits / 3 == local_id / 3)) {
        const std::uint64_t threads = group_size[0] * group_size[1] * group_size[2];
        const std::uint64_t size = node.bits == local_index ? threads : group_size[node.bits % 3];
        // A group's last vector may have lanes past its end.
        return (size == threads ? round_up(size, subgroup_size) : size) - 1;
    }
    if (depth == 0 || !is_pure(node.op) || node.in.size() < 2 || node.type != Type::u32) {
        return any;
    }
    const std::uint64_t a = upper_bound(node.in.end()[-2], depth - 1);
    const std::uint64_t b = upper_bound(node.in.back(), depth - 1);
    const bool by_constant = nodes[node.in.back()].op == Op::constant;
    switch (node.op) {
    case Op::add: return std::min(a + b, any);
    case Op::multiply: return std::min(a * b, any);
    case Op::divide: return by_constant && b != 0 ? a / b : a;
    case Op::remainder: return std::min(a, b - 1);
    case Op::bit_and: return std::min(a, b);
    case Op::shift_left: return std::min(a << std::min<std::uint64_t>(b, 31), any);
    case Op::shift_right: return by_constant ? a >> b % 32 : a;
    case Op::select: return std::max(a, b);
    default: return node.name == "minimum" ? std::min(a, b) : any;
    }
}

Loops::Loops(const Code& code)
    : latch(code.blocks.size(), no_block), innermost(latch), outer(latch) {
    for (BlockId block = 0; block < code.blocks.size(); ++block) {
        for (const Edge& edge : code.blocks[block].edges) {
            if (edge.to <= block) {
                latch[edge.to] = block;
            }
        }
    }
    BlockId open = no_block;
    for (BlockId block = 0; block < code.blocks.size(); ++block) {
        while (open != no_block && latch[open] < block) {
            open = outer[open];
        }
        if (latch[block] != no_block) {
            outer[block] = open;
            open = block;
        }
        innermost[block] = open;
    }
}

Counter Loops::as_counter(const Code& code, Value value) const {
    const BlockId header = code[value].block;
    if (code[value].op != Op::parameter || latch[header] == no_block) {
        return {};
    }
    const auto& parameters = code.blocks[header].parameters;
    const std::size_t position = std::ranges::find(parameters, value) - parameters.begin();
    const auto given_by = [&](BlockId block) {
        return std::ranges::find(code.blocks[block].edges, header, &Edge::to)->arguments[position];
    };
    const Node& next = code[given_by(latch[header])];
    if (next.op != Op::add || (next.in[0] != value && next.in[1] != value)) {
        return {};
    }
    return {.first = given_by(header - 1), .increment = next.in[next.in[0] == value]};
}

} // namespace kernlet::compiler::flat
