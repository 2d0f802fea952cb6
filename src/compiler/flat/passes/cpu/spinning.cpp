// Whether a thread may wait in a loop for another. In lockstep it would wait for ever.

#include "compiler/flat/passes/cpu/passes.hpp"

#include <set>
#include <utility>

namespace kernlet::compiler::flat {
namespace {

/// Whether a node exchanges a word unless it has changed since this round or the last read it. One
/// thread wins each round of such a loop, so none waits.
bool retries(const Code& code, const Node& node, BlockId header) {
    if (node.op != Op::compare_swap) {
        return false;
    }
    const Node* expected = &code[node.in[3]];
    expected = expected->op == Op::bitcast ? &code[expected->in[0]] : expected;
    return expected->block >= header &&
           (has_address(expected->op) ? expected->access.region == node.access.region
                                      : expected->op == Op::parameter);
}

/// Whether all threads get on in each round, by a barrier or by `retries`.
bool lets_others_on(const Code& code, BlockId header, BlockId latch) {
    for (BlockId id = latch; id >= header; id = code.blocks[id].dominator) {
        if (code.blocks[id].barrier || std::ranges::any_of(code.blocks[id].nodes, [&](Value value) {
                return retries(code, code[value], header);
            })) {
            return true;
        }
    }
    return false;
}

/// Follows what a loop reads of other threads' writes, through values, branches and own memory.
class News {
  public:
    explicit News(const Code& code) : code_(code) {}

    bool decide_end_of(BlockId header, BlockId latch) {
        for (std::size_t known = ~0ULL; std::exchange(known, size()) != size();) {
            // The block at which the ways meet again that such a branch has parted.
            BlockId meeting = 0;
            for (BlockId id = header; id <= latch; ++id) {
                const Block& block = code_.blocks[id];
                visit(block, id <= meeting, id < meeting);
                if (id < meeting || values_.contains(block.condition)) {
                    for (const Edge& edge : block.edges) {
                        meeting = std::max(meeting, edge.to);
                    }
                }
            }
            if (meeting > latch) {
                return true;
            }
        }
        return false;
    }

  private:
    std::size_t size() const { return values_.size() + regions_.size(); }

    void visit(const Block& block, bool way_is_chosen, bool block_is_chosen) {
        const auto is_news = [&](Value value) { return values_.contains(value); };
        if (way_is_chosen) {
            values_.insert(block.parameters.begin(), block.parameters.end());
        }
        for (const Value value : block.nodes) {
            const Node& node = code_[value];
            const bool follows = std::ranges::any_of(node.in, is_news);
            if (node.op == Op::store && (follows || block_is_chosen)) {
                regions_.insert(node.access.region);
            } else if (follows || is_atomic(node.op) || node.access.is_volatile ||
                       (node.op == Op::load && regions_.contains(node.access.region))) {
                values_.insert(value);
            }
        }
        for (const Edge& edge : block.edges) {
            for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
                if (is_news(edge.arguments[i])) {
                    values_.insert(code_.blocks[edge.to].parameters[i]);
                }
            }
        }
    }

    const Code& code_;
    std::set<Value> values_;
    std::set<std::uint32_t> regions_;
};

} // namespace

bool may_spin(const Code& code) {
    const Loops loops(code);
    for (BlockId header = 0; header < code.blocks.size(); ++header) {
        const BlockId latch = loops.latch[header];
        if (latch != no_block && !lets_others_on(code, header, latch) &&
            News(code).decide_end_of(header, latch)) {
            return true;
        }
    }
    return false;
}

} // namespace kernlet::compiler::flat
