#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cpu/passes.hpp"

namespace kernlet::compiler::flat {
namespace {

/// What the second forms may add to a kernel's nodes, and so to the time of its compile.
constexpr std::size_t most_repeated_nodes = 1000;
/// In bytes, how far ahead of a run the next ones are asked for.
constexpr std::uint64_t look_ahead = 4096;

/// Finds what moves by a fixed amount in each round of one innermost loop.
class Slopes {
  public:
    Slopes(const Code& code, const Loops& loops, const Divergence& divergence, BlockId header)
        : code_(code), loops_(loops), shapes_(divergence.shapes), header_(header) {}

    /// Whether the header counts the rounds, and some bounds checks follow from that.
    bool find_settled() {
        if (!find_count()) {
            return false;
        }
        // The header runs once more than the rest. A branch may be there to skip the edge cases.
        for (BlockId id = header_ + 1; id <= loops_.latch[header_]; ++id) {
            for (const Value value : code_.blocks[id].nodes) {
                if (has_address(code_[value].op) && code_.dominates(id, loops_.latch[header_])) {
                    settle(code_[value].in[0]);
                    accesses.push_back(value);
                }
            }
        }
        return !settled.empty();
    }

    bool is_inside(Value value) const { return code_[value].block >= header_; }

    /// Whether a value is the same in each round, and can be had before the first.
    bool is_fixed(Value value) {
        if (!fixed_.contains(value)) {
            const Node& node = code_[value];
            const bool derived =
                is_inside(value) && node.op >= Op::add && is_quick(node.op) &&
                std::ranges::all_of(node.in, [&](Value in) { return is_fixed(in); });
            fixed_[value] = !shapes_[value].varying && (derived || !is_inside(value));
        }
        return fixed_[value];
    }
    bool is_level(Value value) { return is_fixed(value) && shapes_[value].is_uniform(); }
    /// Of a product, which operand is the factor.
    bool is_turned(const Node& node) { return node.op == Op::multiply && is_level(node.in[0]); }

    /// It stays while `counter < limit`, or where that is `included`, while `!(limit < counter)`.
    Value counter = 0, limit = 0;
    bool is_signed = false, included = false;
    /// The comparisons of an index with a length that the second form takes for true.
    std::set<Value> settled;
    /// Those of every round.
    std::vector<Value> accesses;

  private:
    bool has_slope(Value value, int depth = 8) {
        const Node& node = code_[value];
        if (node.type != Type::u32 || shapes_[value].varying || depth == 0) {
            return false;
        }
        if (is_fixed(value)) {
            return true;
        }
        switch (node.op) {
        case Op::parameter: {
            const Value increment = loops_.as_counter(code_, value).increment;
            return increment != 0 && is_level(increment);
        }
        case Op::add:
        case Op::subtract:
            return has_slope(node.in[0], depth - 1) && has_slope(node.in[1], depth - 1);
        case Op::multiply:
        case Op::shift_left:
            return has_slope(node.in[is_turned(node)], depth - 1) &&
                   is_level(node.in[!is_turned(node)]);
        default: return false;
        }
    }

    bool find_count() {
        const Block& block = code_.blocks[header_];
        const auto leaves = [&](const Edge& edge) { return edge.to > loops_.latch[header_]; };
        if (block.edges.size() != 2 || !shapes_[block.condition].is_uniform() ||
            leaves(block.edges[0]) == leaves(block.edges[1])) {
            return false;
        }
        bool stays_if = leaves(block.edges[1]);
        Value condition = block.condition;
        for (; code_[condition].op == Op::logical_not; condition = code_[condition].in[0]) {
            stays_if = !stays_if;
        }
        const Node& test = code_[condition];
        if (test.op != Op::less && test.op != Op::less_signed) {
            return false;
        }
        counter = test.in[!stays_if];
        limit = test.in[stays_if];
        is_signed = test.op == Op::less_signed;
        included = !stays_if;
        return has_slope(counter) && is_level(limit);
    }

    void settle(Value guard) {
        if (!tried_.insert(guard).second) {
            return;
        }
        const Node& node = code_[guard];
        if (node.op == Op::bit_and) {
            std::ranges::for_each(node.in, [&](Value in) { settle(in); });
        } else if (node.op == Op::less && node.block > header_ && is_level(node.in[1]) &&
                   has_slope(node.in[0]) && shapes_[node.in[0]].step <= longest_step) {
            settled.insert(guard);
        }
    }

    const Code& code_;
    const Loops& loops_;
    const std::vector<Shape>& shapes_;
    BlockId header_;
    std::map<Value, bool> fixed_;
    std::set<Value> tried_;
};

class LoopCounter final : public Copier {
  public:
    LoopCounter(const Code& from, Builder& to, const Lanes& lanes)
        : Copier(from, to), lanes_(lanes.count), divergence_(from, lanes),
          last_use_(from.blocks.size()) {
        for (BlockId id = 0; id < from.blocks.size(); ++id) {
            for_each_operand(from, from.blocks[id], [&](Value value) {
                if (from[value].op != Op::hold) {
                    last_use_[from[value].block] = id;
                }
            });
        }
    }

  private:
    Terms translate(Value value) override {
        return settled_.contains(value) ? Terms{to.boolean(true)} : Copier::translate(value);
    }

    void copy_block(BlockId header) override {
        const BlockId latch = loops.latch[header];
        bool is_plain = latch != no_block && !labels[header].edges.empty();
        std::size_t size = 0;
        for (BlockId id = header; is_plain && id <= latch; ++id) {
            // Where lanes part, a value that both forms give would lose its shape.
            is_plain = loops.innermost[id] == header && !from.blocks[id].barrier &&
                       !(divergence_.flows[header].diverges && last_use_[id] > latch);
            size += from.blocks[id].nodes.size();
        }
        Slopes slopes(from, loops, divergence_, header);
        if (is_plain && size <= room_ && slopes.find_settled()) {
            room_ -= size;
            copy_second_form(header, slopes);
        }
        Copier::copy_block(header);
    }

    /// Leaves the way into the first form at its label.
    void copy_second_form(BlockId header, Slopes& slopes) {
        const Terms passed = to.place(labels[header]);
        first_round_.clear();
        for (std::size_t i = 0; i < passed.size(); ++i) {
            first_round_[from.blocks[header].parameters[i]] = passed[i];
        }
        Label checked;
        to.branch(all_pass(slopes), labels[header], passed, checked, passed, true);
        settled_ = slopes.settled;
        for (BlockId id = header; id <= loops.latch[header]; ++id) {
            Copier::copy_block(id);
        }
        settled_.clear();
        labels[header] = std::move(checked);
    }

    Term in_first_round(const Slopes& slopes, Value value) {
        if (!slopes.is_inside(value)) {
            return read(value);
        }
        if (!first_round_.contains(value)) {
            Terms operands;
            for (const Value in : from[value].in) {
                operands.push_back(in_first_round(slopes, in));
            }
            first_round_[value] = copy(value, operands)[0];
        }
        return first_round_[value];
    }

    /// What each round adds to a value.
    Term slope_of(Slopes& slopes, Value value) {
        const Node& node = from[value];
        if (slopes.is_fixed(value)) {
            return to.uint(0);
        }
        if (node.op == Op::parameter) {
            return in_first_round(slopes, loops.as_counter(from, value).increment);
        }
        const bool is_sum = node.op == Op::add || node.op == Op::subtract,
                   turned = slopes.is_turned(node);
        const Term slope = slope_of(slopes, node.in[turned]);
        return apply(node.op, slope,
                     is_sum ? slope_of(slopes, node.in[1])
                            : in_first_round(slopes, node.in[!turned]));
    }

    /// Whether there is a round, the counter passes its limit before it wraps, and the settled
    /// comparisons hold in every lane of the first round and of the last.
    Term all_pass(Slopes& slopes) {
        const auto first = [&](Value value, bool is_signed = false) {
            const Term own = in_first_round(slopes, value);
            return convert(Type::u64, divergence_.shapes[value].step == 0 ? own : lane(own, 0),
                           is_signed);
        };
        const Term start = first(slopes.counter, slopes.is_signed);
        const Term last = first(slopes.limit, slopes.is_signed) - !slopes.included;
        const Term step = slope_of(slopes, slopes.counter);
        Term passes = (!is_zero(step)) & !less_signed(last, start) &
                      !less_signed(like(last, slopes.is_signed ? 0x7fffffff : 0xffffffff),
                                   last + convert(Type::u64, step));
        const Term after_first = convert(Type::u64, convert(Type::u32, last - start) /
                                                        select(is_zero(step), like(step, 1), step));
        for (const Value guard : slopes.settled) {
            const Value index = from[guard].in[0];
            const Term slope = slope_of(slopes, index), length = first(from[guard].in[1]);
            const Term highest =
                first(index) + double(divergence_.shapes[index].step) * (lanes_ - 1);
            passes =
                passes & select(is_negative(slope),
                                (!less(first(index), after_first * convert(Type::u64, -slope))) &
                                    less(highest, length),
                                less(highest + after_first * convert(Type::u64, slope), length));
        }
        std::ranges::for_each(slopes.accesses,
                              [&](Value value) { ask_ahead(slopes, from[value]); });
        return passes;
    }

    /// Where a thread reads a run whose start it has loaded, as a row of a sparse matrix, the runs
    /// of the next threads mostly follow.
    void ask_ahead(const Slopes& slopes, const Node& node) {
        const Counter counter = loops.as_counter(from, node.in[1]);
        if (lanes_ == 1 && node.op == Op::load &&
            from.region_of(node).kind == Region::Kind::buffer &&
            from.is_constant(counter.increment, 1) && from[counter.first].op == Op::load) {
            to.add({.op = Op::prefetch,
                    .in = values_of(
                        {to.boolean(true), in_first_round(slopes, node.in[1]), to.uint(0)}),
                    .access = {.region = node.access.region,
                               .bytes = 1,
                               .offset = look_ahead,
                               .stride = node.access.stride}});
        }
    }

    std::uint32_t lanes_;
    const Divergence divergence_;
    /// For each block, the last that uses one of its values other than through a `hold`.
    std::vector<BlockId> last_use_;
    std::size_t room_ = most_repeated_nodes;
    std::map<Value, Term> first_round_;
    std::set<Value> settled_;
};

} // namespace

void count_loops(Code& code, const Lanes& lanes) {
    hold_loop_values(code);
    rewrite_with<LoopCounter>(code, lanes);
    promote_variables(code);
    simplify(code);
}

} // namespace kernlet::compiler::flat
