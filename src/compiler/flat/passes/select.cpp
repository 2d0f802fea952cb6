#include "compiler/flat/passes/passes.hpp"

#include <algorithm>
#include <utility>

namespace kernlet::compiler::flat {
namespace {

/// A longer arm costs more when it is not needed than its branch does.
constexpr std::size_t most_selected_nodes = 6;

class Selector {
  public:
    explicit Selector(Code& code) : code_(code), loops_(code), entries_(code.blocks.size()) {
        for (const Block& block : code.blocks) {
            for (const Edge& edge : block.edges) {
                ++entries_[edge.to];
            }
        }
    }

    bool run() {
        bool changed = false;
        for (BlockId id = 0; id < code_.blocks.size(); ++id) {
            changed |= code_.blocks[id].edges.size() == 2 && try_branch(id);
        }
        return changed;
    }

  private:
    bool is_cheap(const Node& node) const {
        const bool reads_a_parameter = node.op == Op::load && !code_.region_of(node).writable &&
                                       code_.has_fixed_address(node) &&
                                       code_.is_constant(node.in[0], 1);
        return reads_a_parameter || is_quick(node.op);
    }

    bool is_short_arm(BlockId from, BlockId id) const {
        const Block& arm = code_.blocks[id];
        return id > from && entries_[id] == 1 && arm.parameters.empty() && !arm.barrier &&
               arm.edges.size() == 1 && loops_.latch[arm.edges[0].to] == no_block &&
               loops_.innermost[id] == loops_.innermost[from] &&
               arm.nodes.size() <= most_selected_nodes &&
               std::ranges::all_of(arm.nodes, [&](Value value) { return is_cheap(code_[value]); });
    }

    bool try_branch(BlockId id) {
        Block& block = code_.blocks[id];
        Edge ends[2];
        for (const int side : {0, 1}) {
            const Edge& edge = block.edges[side];
            ends[side] = is_short_arm(id, edge.to) ? code_.blocks[edge.to].edges[0] : edge;
        }
        if (ends[0].to != ends[1].to) {
            return false;
        }
        for (const Edge& edge : block.edges) {
            if (edge.to != ends[0].to) {
                for (const Value value : std::exchange(code_.blocks[edge.to], {}).nodes) {
                    code_.nodes[value].block = id;
                    block.nodes.push_back(value);
                }
            }
        }
        for (std::size_t i = 0; i < ends[0].arguments.size(); ++i) {
            Value& argument = ends[0].arguments[i];
            block.nodes.push_back(code_.nodes.size());
            code_.nodes.push_back({.op = Op::select,
                                   .type = code_[argument].type,
                                   .in = {block.condition, argument, ends[1].arguments[i]},
                                   .block = id,
                                   .line = block.line});
            argument = block.nodes.back();
        }
        block.edges = {ends[0]};
        block.condition = 0;
        return true;
    }

    Code& code_;
    Loops loops_;
    /// For each block, how many edges lead there.
    std::vector<std::uint32_t> entries_;
};

} // namespace

bool select_instead_of_branching(Code& code) { return Selector(code).run(); }

} // namespace kernlet::compiler::flat
