// What a branch shows holds only in the threads that take it. So this pass is not for vectors,
// whose other lanes load too.

#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cuda/passes.hpp"

namespace kernlet::compiler::flat {
namespace {

class Settler final : public Copier {
  public:
    Settler(const Code& from, Builder& to) : Copier(from, to), entries_(from.blocks.size()) {
        for (const Block& block : from.blocks) {
            for (const Edge& edge : block.edges) {
                ++entries_[edge.to];
            }
        }
    }

  private:
    static constexpr std::uint64_t any_number = ~0U, highest_signed = any_number >> 1;

    /// That a u32 is at most `most`, or that a bool is `most`, in the blocks that `where`
    /// dominates.
    struct Fact {
        BlockId where;
        std::uint64_t most;
    };

    void copy_block(BlockId id) override {
        block_ = id;
        // A block stays open until one comes that it does not dominate.
        while (!open_.empty() && open_.back() != from.blocks[id].dominator) {
            is_open_.erase(open_.back());
            open_.pop_back();
        }
        open_.push_back(id);
        is_open_.insert(id);
        const Block& before = from.blocks[from.blocks[id].dominator];
        if (id != 0 && entries_[id] == 1 && before.edges.size() == 2) {
            learn(before.condition, before.edges[0].to == id);
        }
        Copier::copy_block(id);
    }

    void learn(Value condition, bool holds, int depth = 6) {
        const Node& node = from[condition];
        facts_.emplace(condition, Fact{block_, holds});
        if (depth > 0 &&
            (node.op == Op::logical_not || node.op == (holds ? Op::bit_and : Op::bit_or))) {
            for (const Value in : node.in) {
                learn(in, holds != (node.op == Op::logical_not), depth - 1);
            }
        } else if ((node.op == Op::less || node.op == Op::less_signed) &&
                   from[node.in[0]].type == Type::u32) {
            const Value smaller = node.in[!holds];
            const std::uint64_t limit = bound(node.in[holds]);
            const bool compares =
                node.op == Op::less || (limit <= highest_signed && is_counted_up(smaller, limit));
            if (compares && limit >= std::uint64_t{holds}) {
                facts_.emplace(smaller, Fact{block_, limit - holds});
            }
        }
    }

    /// Whether a signed number is not negative: by its range, or as a counter that this test keeps
    /// from wrapping in each round.
    bool is_counted_up(Value value, std::uint64_t limit) {
        const Counter counter = loops.as_counter(from, value);
        return bound(value) <= highest_signed ||
               (counter.first != 0 && from.dominates(block_, loops.latch[from[value].block]) &&
                from.upper_bound(counter.first) <= highest_signed &&
                limit + from.upper_bound(counter.increment) <= highest_signed);
    }

    std::optional<std::uint64_t> known(Value value) const {
        std::optional<std::uint64_t> least;
        for (auto [fact, end] = facts_.equal_range(value); fact != end; ++fact) {
            if (is_open_.contains(fact->second.where)) {
                least = std::min(least.value_or(any_number), fact->second.most);
            }
        }
        return least;
    }

    std::uint64_t bound(Value value, int depth = 5) const {
        const Node& node = from[value];
        const auto rule = row_of(node.op).bound;
        const std::uint64_t own =
            rule && depth > 0
                ? rule({bound(node.in.end()[-2], depth - 1), bound(node.in.back(), depth - 1),
                        from[node.in.back()].op == Op::constant})
                : from.upper_bound(value, 0);
        return std::min(own, known(value).value_or(any_number));
    }

    Terms translate(Value value) override {
        const Node& node = from[value];
        Terms x = operands_of(value);
        for (std::size_t i = 0; i < x.size(); ++i) {
            if (const auto holds =
                    x[i].type() == Type::boolean ? known(node.in[i]) : std::nullopt) {
                x[i] = to.boolean(*holds != 0);
            }
        }
        if (node.op == Op::less && x[0].type() == Type::u32 &&
            bound(node.in[0]) < x[1].constant().value_or(0)) {
            return {to.boolean(true)};
        }
        return copy(value, x);
    }

    /// For each block, how many edges lead there.
    std::vector<std::uint32_t> entries_;
    BlockId block_ = 0;
    std::vector<BlockId> open_;
    std::set<BlockId> is_open_;
    std::multimap<Value, Fact> facts_;
};

} // namespace

void settle_comparisons(Code& code) {
    rewrite_with<Settler>(code);
    simplify(code);
}

} // namespace kernlet::compiler::flat
