#include "compiler/flat/passes/cpu/protocol.hpp"

#include "compiler/flat/passes/cpu/events.hpp"

#include <utility>

namespace kernlet::compiler::flat {

Protocol::Protocol(const Code& code) : code_(code), ways_in_(code.blocks.size()) {
    std::vector<bool> results(code.nodes.size());
    for (const Block& block : code.blocks) {
        for (const Edge& edge : block.edges) {
            ++ways_in_[edge.to];
        }
        for (const Value value : block.nodes) {
            results[value] = is_atomic(code[value].op) && !is_reporting(code, block);
        }
    }
    learnt_ = dependents_of(std::move(results));
}

bool Protocol::is_informed(Value access) const {
    return is_chosen_by(code_[access].block, learnt_);
}

bool Protocol::polls(Value load) const {
    std::vector<bool> own(code_.nodes.size());
    own[load] = true;
    own = dependents_of(std::move(own));
    return std::ranges::any_of(code_.blocks, [&](const Block& block) {
        const auto expects = [&](Value value) {
            return code_[value].op == Op::compare_swap && own[code_[value].in[3]];
        };
        return !is_reporting(code_, block) && ((block.edges.size() == 2 && own[block.condition]) ||
                                               std::ranges::any_of(block.nodes, expects));
    });
}

/// Whether a block runs only on one side of a branch on one of these values.
bool Protocol::is_chosen_by(BlockId block, const std::vector<bool>& values) const {
    for (; block != 0; block = code_.blocks[block].dominator) {
        const Block& above = code_.blocks[code_.blocks[block].dominator];
        if (ways_in_[block] == 1 && above.edges.size() == 2 && values[above.condition]) {
            return true;
        }
    }
    return false;
}

std::vector<bool> Protocol::dependents_of(std::vector<bool> values) const {
    std::vector<bool> regions(code_.regions.size());
    for (bool changed = true; std::exchange(changed, false);) {
        for (const Block& block : code_.blocks) {
            for (const Value value : block.nodes) {
                const Node& node = code_[value];
                const bool follows =
                    std::ranges::any_of(node.in, [&](Value in) { return bool(values[in]); });
                if (!has_address(node.op)) {
                    changed |= set_flag(values, value, follows);
                } else if (node.op == Op::load) {
                    changed |= set_flag(values, value, regions[node.access.region]);
                } else if (node.op == Op::store && !code_.region_of(node).is_shadow &&
                           code_.region_of(node).kind >= Region::Kind::group) {
                    changed |= set_flag(regions, node.access.region,
                                        follows || is_chosen_by(node.block, values));
                }
            }
            for (const Edge& edge : block.edges) {
                for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
                    changed |= set_flag(values, code_.blocks[edge.to].parameters[i],
                                        values[edge.arguments[i]]);
                }
            }
        }
    }
    return values;
}

} // namespace kernlet::compiler::flat
