// The driver seldom unrolls a loop. Then each load waits for the last round's, unless several
// rounds are in one block.

#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cuda/passes.hpp"

namespace kernlet::compiler::flat {
namespace {

/// Of one round, and of all that are repeated.
constexpr std::size_t most_nodes_in_round = 64, most_nodes_in_rounds = 1000;

class RoundJoiner final : public Copier {
  public:
    using Copier::Copier;

  private:
    void copy_block(BlockId header) override {
        header_ = header;
        bool is_remainder = false;
        if (const BlockId exit = labels[header].edges.empty() ? no_block : counting_exit();
            exit != no_block) {
            copy_joined_rounds(exit);
            is_remainder = true;
        }
        Copier::copy_block(header);
        if (is_remainder && labels[header].header != no_block) {
            to.code.blocks[labels[header].header].stays_rolled = true;
        }
    }

    /// In a short innermost loop that loads, a block of every round whose branch can be foreseen.
    BlockId counting_exit() {
        const BlockId latch = loops.latch[header_];
        std::size_t size = 0;
        bool loads = false;
        for (BlockId id = header_; latch != no_block && id <= latch; ++id) {
            if (loops.innermost[id] != header_ || from.blocks[id].barrier ||
                from.blocks[id].stays_rolled) {
                return no_block;
            }
            for (const Value value : from.blocks[id].nodes) {
                loads |= from[value].op == Op::load;
                size += from[value].op == Op::extract ? 0
                        : is_subgroup(from[value].op) ? most_nodes_in_round
                                                      : 1;
            }
        }
        for (BlockId id = header_;
             loads && size <= std::min(most_nodes_in_round, room_) && id <= latch; ++id) {
            const Block& block = from.blocks[id];
            if (block.edges.size() == 2 &&
                (block.edges[0].to > latch) != (block.edges[1].to > latch) &&
                from.dominates(id, latch) && !is_fixed(block.condition) &&
                can_foresee(block.condition, block.edges[1].to > latch)) {
                room_ -= size;
                // More would leave too many rounds over, unless the loop is known to be long.
                rounds_ = is_long(block.condition) && size <= most_nodes_in_round / 2 ? 8 : 4;
                return id;
            }
        }
        return no_block;
    }

    bool is_long(Value condition) const {
        const Node& node = from[condition];
        return node.op == Op::less &&
               from[loops.as_counter(from, node.in[0]).first].op == Op::constant &&
               from[node.in[1]].op == Op::constant && from[node.in[1]].bits >= 64;
    }

    bool is_fixed(Value value, int depth = 5) const {
        const Node& node = from[value];
        return node.block < header_ ||
               (depth > 0 && node.op >= Op::add && is_quick(node.op) &&
                std::ranges::all_of(node.in, [&](Value in) { return is_fixed(in, depth - 1); }));
    }

    /// What each round adds to a counter, or to a counter plus something fixed; else 0.
    Value step_of(Value value) const {
        const Node& node = from[value];
        if (node.op == Op::add && is_fixed(node.in[0]) != is_fixed(node.in[1])) {
            return step_of(node.in[is_fixed(node.in[0])]);
        }
        const Value step = node.block == header_ && node.type == Type::u32
                               ? loops.as_counter(from, value).increment
                               : 0;
        return step != 0 && is_fixed(step) ? step : 0;
    }

    bool can_foresee(Value condition, bool wanted, int depth = 4) const {
        const Node& node = from[condition];
        if (is_fixed(condition)) {
            return true;
        }
        if (node.op == Op::logical_not || node.op == (wanted ? Op::bit_and : Op::bit_or)) {
            return depth > 0 && std::ranges::all_of(node.in, [&](Value in) {
                       return can_foresee(in, wanted != (node.op == Op::logical_not), depth - 1);
                   });
        }
        const bool compares =
            node.op == Op::less || node.op == Op::less_signed || (node.op == Op::equal && !wanted);
        return compares && is_fixed(node.in[0]) != is_fixed(node.in[1]) &&
               step_of(node.in[is_fixed(node.in[0])]) != 0;
    }

    /// A value of the round that is about to start.
    Term in_this_round(Value value) {
        if (from[value].block < header_ || from[value].op == Op::parameter) {
            return read(value);
        }
        Terms operands;
        for (const Value in : from[value].in) {
            operands.push_back(in_this_round(in));
        }
        return copy(value, operands)[0];
    }

    /// True only if the condition is `wanted` in this round and in the next few.
    Term foresee(Value condition, bool wanted) {
        const Node& node = from[condition];
        if (node.op == Op::logical_not) {
            return foresee(node.in[0], !wanted);
        }
        if (!is_fixed(condition) && (node.op == Op::bit_and || node.op == Op::bit_or)) {
            const Term first = foresee(node.in[0], wanted);
            return first & foresee(node.in[1], wanted);
        }
        const Term now = wanted ? in_this_round(condition) : !in_this_round(condition);
        if (is_fixed(condition)) {
            return now;
        }
        const bool on_right = is_fixed(node.in[0]);
        const Term counter = in_this_round(node.in[on_right]),
                   limit = in_this_round(node.in[!on_right]);
        const Term step = in_this_round(step_of(node.in[on_right]));
        const bool rises = node.op == Op::equal ? std::int32_t(step.constant().value_or(1)) > 0
                                                : on_right != wanted;
        const Term stride = rises ? step : -step,
                   distance = rises ? limit - counter : counter - limit;
        const Term ahead = stride * (rounds_ - 1);
        return now & less(stride, like(stride, 1 << 29)) &
               (wanted || node.op == Op::equal ? less(ahead, distance) : !less(distance, ahead));
    }

    /// Leaves the way to the remaining rounds at the header's label.
    void copy_joined_rounds(BlockId exit) {
        Label joined, rest;
        to.jump(joined, to.place(labels[header_]));
        const Terms values = to.place_header(joined, true);
        define_parameters(header_, values);
        const bool stays_if = from.blocks[exit].edges[1].to > loops.latch[header_];
        to.branch(foresee(from.blocks[exit].condition, stays_if), labels[header_], values, rest,
                  values);
        for (std::uint32_t round = 0; round < rounds_; ++round) {
            for (BlockId id = header_; id <= loops.latch[header_]; ++id) {
                if (labels[id].edges.empty()) {
                    continue;
                }
                define_parameters(id, to.place(labels[id]));
                copy_nodes(id);
                if (id == exit) {
                    follow(id, from.blocks[id].edges[!stays_if]);
                } else {
                    copy_branch(id);
                }
            }
        }
        if (!labels[header_].edges.empty()) {
            to.jump(joined, to.place(labels[header_]));
        }
        labels[header_] = std::move(rest);
    }

    BlockId header_ = 0;
    std::uint32_t rounds_ = 0;
    std::size_t room_ = most_nodes_in_rounds;
};

} // namespace

void join_rounds(Code& code) {
    rewrite_with<RoundJoiner>(code);
    promote_variables(code);
    simplify(code);
}

} // namespace kernlet::compiler::flat
