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
    if (node.op == Op::input && (node.which == local_index || node.which / 3 == local_id / 3)) {
        const std::uint64_t threads = volume(group_size);
        const std::uint64_t size = node.which == local_index ? threads : group_size[node.which % 3];
        // A group's last vector may have lanes past its end.
        return (size == threads ? round_up(size, subgroup_size) : size) - 1;
    }
    const auto bound = row_of(node.op).bound;
    if (depth == 0 || !bound || node.type != Type::u32) {
        return any;
    }
    return std::min(any, bound({upper_bound(node.in.end()[-2], depth - 1),
                                upper_bound(node.in.back(), depth - 1),
                                nodes[node.in.back()].op == Op::constant}));
}

std::vector<Type> result_types(const Node& node) {
    std::vector<Type> types(node.type == Type::none ? 0 : node.count, node.type);
    if (node.callee) {
        std::ranges::transform(node.callee->results, types.begin(), &Argument::type);
    }
    return types;
}

std::set<std::uint32_t> find_used_regions(const Code& code) {
    std::set<std::uint32_t> used;
    for (const Node& node : code.nodes) {
        if (names_region(node.op)) {
            used.insert(node.access.region);
        } else if (node.callee && node.callee->is_part) {
            used.merge(find_used_regions(*node.callee));
        }
    }
    return used;
}

std::vector<bool> find_vectors(const Code& code) {
    std::vector<bool> is_vector(code.nodes.size());
    std::vector<std::vector<Value>> followers(code.lanes > 1 ? code.nodes.size() : 0);
    std::vector<Value> pending;
    for (Value value = 1; value < followers.size(); ++value) {
        const Node& node = code[value];
        if (node.op == Op::ramp || node.op == Op::with_lane || node.op == Op::permute ||
            node.op == Op::gather || node.op == Op::load_lanes || node.op == Op::scatter ||
            node.access.step != 0 ||
            (node.op == Op::call && !node.callee->results.empty() &&
             node.callee->results[0].is_vector) ||
            (node.op == Op::argument && code.arguments[node.which].is_vector)) {
            pending.push_back(value);
        } else if (is_pure(node.op) && !has(node.op, Operation::vector)) {
            std::ranges::for_each(node.in, [&](Value in) { followers[in].push_back(value); });
        }
    }
    for (BlockId id = 0; code.lanes > 1 && id < code.blocks.size(); ++id) {
        for (const Edge& edge : code.blocks[id].edges) {
            for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
                followers[edge.arguments[i]].push_back(code.blocks[edge.to].parameters[i]);
            }
        }
    }
    while (!pending.empty()) {
        const Value value = pending.back();
        pending.pop_back();
        if (!is_vector[value]) {
            is_vector[value] = true;
            pending.insert(pending.end(), followers[value].begin(), followers[value].end());
        }
    }
    return is_vector;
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
