#include "compiler/flat/passes/cpu/events.hpp"
#include "compiler/flat/passes/cpu/passes.hpp"

#include <utility>

namespace kernlet::compiler::flat {
namespace {

/// Whether a block runs only on one side of a branch on one of these values.
bool is_chosen_by(const Code& code, BlockId block, const std::vector<bool>& values,
                  const std::vector<unsigned>& ways_in) {
    for (; block != 0; block = code.blocks[block].dominator) {
        const Block& above = code.blocks[code.blocks[block].dominator];
        if (ways_in[block] == 1 && above.edges.size() == 2 && values[above.condition]) {
            return true;
        }
    }
    return false;
}

/// The values that depend on `first`, also by way of group memory.
std::vector<bool> dependents_of(const Code& code, std::vector<bool> first,
                                const std::vector<unsigned>& ways_in) {
    std::vector<bool> regions(code.regions.size());
    for (bool changed = true; std::exchange(changed, false);) {
        const auto mark = [&](std::vector<bool>& flags, std::size_t i, bool holds) {
            changed |= holds && !flags[i];
            flags[i] = flags[i] || holds;
        };
        for (const Block& block : code.blocks) {
            for (const Value value : block.nodes) {
                const Node& node = code[value];
                const bool follows =
                    std::ranges::any_of(node.in, [&](Value in) { return bool(first[in]); });
                if (!has_address(node.op)) {
                    mark(first, value, follows);
                } else if (node.op == Op::load) {
                    mark(first, value, regions[node.access.region]);
                } else if (node.op == Op::store && !code.region_of(node).is_shadow &&
                           code.region_of(node).kind >= Region::Kind::group) {
                    mark(regions, node.access.region,
                         follows || is_chosen_by(code, node.block, first, ways_in));
                }
            }
            for (const Edge& edge : block.edges) {
                for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
                    mark(first, code.blocks[edge.to].parameters[i], first[edge.arguments[i]]);
                }
            }
        }
    }
    return first;
}

} // namespace

std::set<Value> find_settled_accesses(const Code& code) {
    std::vector<unsigned> ways_in(code.blocks.size());
    std::vector<bool> results(code.nodes.size());
    std::vector<Value> candidates;
    for (const Block& block : code.blocks) {
        for (const Edge& edge : block.edges) {
            ++ways_in[edge.to];
        }
        for (const Value value : block.nodes) {
            const Op op = code[value].op;
            results[value] = is_atomic(op);
            if (op == Op::atomic_load || op == Op::atomic_store ||
                (op == Op::atomic && code[value].combiner == Op::copy &&
                 std::ranges::none_of(code.nodes, [&](const Node& user) {
                     return std::ranges::count(user.in, value) != 0;
                 }))) {
                candidates.push_back(value);
            }
        }
    }
    const std::vector<bool> informed = dependents_of(code, results, ways_in);
    std::set<Value> settled;
    for (const Value value : candidates) {
        std::vector<bool> own(code.nodes.size());
        own[value] = true;
        own = dependents_of(code, own, ways_in);
        const bool polls = std::ranges::any_of(code.blocks, [&](const Block& block) {
            return block.edges.size() == 2 && own[block.condition] && !is_reporting(code, block);
        });
        const bool feeds_swap = std::ranges::any_of(code.nodes, [&](const Node& user) {
            return user.op == Op::compare_swap && own[user.in[3]];
        });
        if (!polls && !feeds_swap && !is_chosen_by(code, code[value].block, informed, ways_in)) {
            settled.insert(value);
        }
    }
    return settled;
}

} // namespace kernlet::compiler::flat
