#include "compiler/flat/passes/cpu/passes.hpp"

#include <algorithm>
#include <map>

namespace kernlet::compiler::flat {
namespace {

class Holder {
  public:
    explicit Holder(Code& code) : code_(code), loops_(code), changes_at_(code.nodes.size()) {}

    void run() {
        for (BlockId id = 0; id < code_.blocks.size(); ++id) {
            Block& block = code_.blocks[id];
            for (const Value parameter : block.parameters) {
                changes_at_[parameter] = id;
            }
            for (const Value value : block.nodes) {
                changes_at_[value] = is_pure(code_[value].op) ? 0 : id;
                for (std::size_t i = 0; i < code_[value].in.size(); ++i) {
                    const Value operand = code_[value].in[i], held = as_seen_from(id, operand);
                    changes_at_[value] =
                        std::max(changes_at_[value], held == operand ? changes_at_[operand] : id);
                    code_.nodes[value].in[i] = held;
                }
            }
            block.condition = as_seen_from(id, block.condition);
            for (Edge& edge : block.edges) {
                for (Value& argument : edge.arguments) {
                    argument = as_seen_from(id, argument);
                }
            }
        }
        for (const auto& [key, hold] : holds_) {
            code_.blocks[code_[hold].block].nodes.push_back(hold);
        }
    }

  private:
    Value as_seen_from(BlockId user, Value value) {
        BlockId left = no_block;
        for (BlockId loop = loops_.innermost[code_[value].block];
             loop != no_block && !loops_.contains(loop, user); loop = loops_.outer[loop]) {
            left = loop;
        }
        if (left == no_block || changes_at_[value] < left) {
            return value;
        }
        const auto [hold, is_new] = holds_.try_emplace({value, left}, code_.nodes.size());
        if (is_new) {
            code_.nodes.push_back({.op = Op::hold,
                                   .type = code_[value].type,
                                   .in = {value},
                                   .which = left,
                                   .block = code_[value].block});
        }
        return hold->second;
    }

    Code& code_;
    Loops loops_;
    /// For each value, the last block at which something that it depends on can change.
    std::vector<BlockId> changes_at_;
    std::map<std::pair<Value, BlockId>, Value> holds_;
};

/// A `hold` keeps one value, so the results of a node with several are taken apart where it is.
void extract_early(Code& code) {
    for (BlockId id = 0; id < code.blocks.size(); ++id) {
        std::erase_if(code.blocks[id].nodes, [&](Value value) {
            Node& node = code.nodes[value];
            if (node.op != Op::extract || code[node.in[0]].block == id) {
                return false;
            }
            node.block = code[node.in[0]].block;
            code.blocks[node.block].nodes.push_back(value);
            return true;
        });
    }
}

} // namespace

void hold_loop_values(Code& code) {
    extract_early(code);
    Holder(code).run();
}

} // namespace kernlet::compiler::flat
