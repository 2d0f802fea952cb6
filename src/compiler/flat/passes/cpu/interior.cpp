#include "compiler/flat/passes/cpu/interior.hpp"

#include <bit>
#include <numeric>
#include <tuple>

namespace kernlet::compiler::flat {
namespace {

/// In a longer kernel, or one with loops, the tests count for less than a second compile. But a
/// very short one with loops, such as a sparse product, pays for them in each thread that runs
/// alone.
constexpr std::size_t most_interior_nodes = 1200, most_nodes_alone = 100;
/// A quotient is worth expecting only if it lasts for so many vectors.
constexpr std::uint64_t fewest_vectors = 8;

class InteriorFinder {
  public:
    InteriorFinder(Code& code, std::uint32_t lanes)
        : code_(code), lanes_(lanes), steps_(code.nodes.size()), same_as_(code.nodes.size()),
          entries_(code.blocks.size()) {
        std::iota(same_as_.begin(), same_as_.end(), 0);
        for (Value value = 1; value < code_.nodes.size(); ++value) {
            if (is_ambient(code_[value].op)) {
                steps_[value] = code_[value].op == Op::input && code_[value].which == global_id;
            }
        }
    }

    /// Goes through the blocks that a stretch reaches, and notes the tests as it relies on them.
    void run() {
        const Loops loops(code_);
        for (BlockId id = 0; id < code_.blocks.size(); ++id) {
            if (id != 0 && entries_[id].empty()) {
                continue;
            }
            Block& block = code_.blocks[id];
            const bool has_one_entry = entries_[id].size() == 1 && loops.latch[id] == no_block;
            for (std::size_t i = 0; has_one_entry && i < block.parameters.size(); ++i) {
                same_as_[block.parameters[i]] = origin(entries_[id][0]->arguments[i]);
            }
            std::ranges::for_each(block.nodes, [&](Value value) { visit(value); });
            if (block.edges.size() == 2 && loops.innermost[id] == no_block) {
                const bool first = work_after(block.edges[0].to) >= work_after(block.edges[1].to);
                expect(block.condition, first);
            }
            const Node& condition = code_[origin(block.condition)];
            for (std::size_t i = 0; i < block.edges.size(); ++i) {
                if (block.edges.size() == 1 || condition.op != Op::constant ||
                    condition.bits != i) {
                    entries_[block.edges[i].to].push_back(&block.edges[i]);
                }
            }
        }
    }

    /// Nothing if no test looks at the thread's position.
    std::optional<Interior> result(Stages& stages) const {
        if (std::ranges::all_of(tests_,
                                [](const Test& test) { return test.relation == Test::level; })) {
            return std::nullopt;
        }
        Interior interior{write_reach(code_, tests_), code_};
        stages.note("reach", interior.reach);
        for (Value value = 1; value < code_.nodes.size(); ++value) {
            if (Node& node = interior.code.nodes[value];
                origin(value) != value && node.op != Op::parameter) {
                node = {
                    .op = Op::copy, .type = node.type, .in = {origin(value)}, .block = node.block};
            }
        }
        simplify(interior.code);
        stages.note("interior", interior.code);
        optimize(interior.code, stages);
        return interior;
    }

  private:
    Value origin(Value value) const {
        return same_as_[value] == value ? value : origin(same_as_[value]);
    }
    bool is_level(Value value) const { return steps_[value] == 0; }
    bool is_rising(Value value) const { return steps_[value] > 0 && steps_[value] <= longest_step; }

    Value add_ambient(Node node) {
        same_as_.push_back(code_.nodes.size());
        steps_.emplace_back(0);
        code_.nodes.push_back(std::move(node));
        return same_as_.back();
    }
    Value add_constant(Type type, std::uint64_t bits) {
        return add_ambient({Op::constant, type, {}, bits});
    }
    void require(Test test) {
        test.step = steps_[test.value].value_or(0);
        tests_.push_back(test);
    }
    Value give(Test test) {
        test.given =
            add_ambient({.op = Op::input, .type = Type::u32, .which = first_given + given_++});
        require(test);
        return test.given;
    }

    std::optional<std::uint32_t> step_of(const Node& node) const {
        const bool reads = node.op == Op::load && !code_.region_of(node).writable;
        if (!(reads || is_pure(node.op)) ||
            std::ranges::any_of(node.in, [&](Value in) { return !steps_[in]; })) {
            return std::nullopt;
        }
        if (std::ranges::all_of(node.in, [&](Value in) { return is_level(in); })) {
            return 0;
        }
        const std::uint32_t first = steps_[node.in[0]].value_or(0);
        const std::uint32_t last = steps_[node.in.back()].value_or(0);
        const Node& by = code_[node.in.back()];
        if (node.op == Op::add || node.op == Op::subtract) {
            return node.op == Op::add ? first + last : first - last;
        }
        if ((node.op == Op::multiply || node.op == Op::shift_left) && by.op == Op::constant) {
            return node.op == Op::multiply ? first * by.bits : first << by.bits;
        }
        const bool either = node.op == Op::select && first == 0 && steps_[node.in[1]] == last;
        return either ? std::optional(last) : std::nullopt;
    }

    void visit(Value value) {
        if (has_address(code_[value].op)) {
            expect(code_[value].in[0], true, true);
        }
        for (Value& in : code_.nodes[value].in) {
            in = origin(in);
        }
        const Node node = code_[value];
        steps_[value] = step_of(node);
        if (node.type != Type::u32) {
            return;
        }
        const bool divides = is_division(node.op);
        if (is_level(value) && divides) {
            same_as_[value] = give({.value = value});
        } else if (divides || node.op == Op::shift_right || node.op == Op::bit_and) {
            expect_one_quotient(value, node);
        } else if (node.op == Op::select && !steps_[value]) {
            expect_choice(value, node);
        } else if (node.op == Op::minimum || node.op == Op::maximum) {
            for (const int side : {0, 1}) {
                if (is_rising(node.in[side]) && is_level(node.in[1 - side])) {
                    require({node.op == Op::minimum ? Test::none_above : Test::none_below,
                             node.in[side], node.in[1 - side]});
                    same_as_[value] = node.in[side];
                }
            }
        }
    }

    void expect_one_quotient(Value value, const Node& node) {
        const Value dividend = node.in[0];
        Value divisor = node.in[1];
        if (!is_rising(dividend) || !is_level(divisor)) {
            return;
        }
        const bool is_known = code_[divisor].op == Op::constant;
        std::uint64_t known = code_[divisor].bits;
        if (node.op == Op::shift_right || node.op == Op::bit_and) {
            known = node.op == Op::bit_and ? known + 1 : 1ULL << known % 32;
            if (!is_known || !std::has_single_bit(std::uint32_t(known))) {
                return;
            }
            divisor = add_constant(Type::u32, known);
        }
        if (is_known && known < fewest_vectors * lanes_ * steps_[dividend].value_or(0)) {
            return;
        }
        const bool is_signed = node.op == Op::divide_signed || node.op == Op::remainder_signed;
        if (node.op < Op::remainder || node.op == Op::shift_right) {
            same_as_[value] = give({Test::one_quotient, dividend, divisor, is_signed});
        } else {
            const Value multiple = give({Test::one_multiple, dividend, divisor, is_signed});
            code_.nodes[value] = {
                .op = Op::subtract, .type = Type::u32, .in = {dividend, multiple}};
            steps_[value] = steps_[dividend];
        }
    }

    /// Of an index that is chosen, expects the side that is right away from the edges.
    void expect_choice(Value value, const Node& node) {
        const Value condition = node.in[0], if_true = node.in[1], if_false = node.in[2];
        const Node test = code_[condition];
        if (test.op == Op::equal && code_.is_constant(test.in[1], ~0U)) {
            // A signed division sets -1 apart.
            expect(condition, false, true);
        } else if (is_rising(if_true) && is_rising(if_false)) {
            expect(condition, holds_away_from_edges(condition));
        } else if (is_rising(if_true) || is_rising(if_false)) {
            expect(condition, is_rising(if_true));
        }
        if (const Node& known = code_[origin(condition)]; known.op == Op::constant) {
            same_as_[value] = known.bits ? if_true : if_false;
        }
    }

    /// Takes a small constant for the row's start, and any other limit for its end.
    bool holds_away_from_edges(Value condition) const {
        const Node& node = code_[condition];
        if (node.op == Op::logical_not) {
            return !holds_away_from_edges(node.in[0]);
        }
        if (node.op != Op::less && node.op != Op::less_signed) {
            return false;
        }
        const bool on_left = is_rising(node.in[0]);
        const Node& limit = code_[node.in[on_left ? 1 : 0]];
        return on_left != (limit.op == Op::constant && std::int32_t(limit.bits) < 16);
    }

    std::size_t work_after(BlockId target) const {
        std::size_t work = 0;
        for (BlockId id = target; id < code_.blocks.size(); ++id) {
            work += code_.dominates(target, id) ? code_.blocks[id].nodes.size() : 0;
        }
        return work;
    }

    /// Expects of the comparisons what would give `condition` this value. Says whether they do.
    /// A level one counts only if `is_likely`, since a parameter may well choose either side.
    bool expect(Value condition, bool wanted, bool is_likely = false) {
        condition = origin(condition);
        const Node node = code_[condition];
        if (node.op == Op::constant) {
            return bool(node.bits) == wanted;
        }
        if (!expected_.emplace(condition, wanted, is_likely).second) {
            return false;
        }
        const Value known = add_constant(Type::boolean, wanted);
        bool holds = false;
        if (is_level(condition)) {
            if ((holds = is_likely && is_pure(node.op))) {
                require({.value = condition, .limit = known});
            }
        } else if (node.op == Op::logical_not) {
            holds = expect(node.in[0], !wanted, is_likely);
        } else if (node.op == (wanted ? Op::bit_and : Op::bit_or)) {
            holds = expect(node.in[0], wanted, true);
            holds = expect(node.in[1], wanted, true) && holds;
        } else if (node.op == Op::bit_and) {
            holds = expect_equal_signs(node.in[1]);
        } else if (node.op == Op::less || node.op == Op::less_signed ||
                   (node.op == Op::equal && !wanted)) {
            holds = expect_comparison(node, wanted);
        }
        same_as_[condition] = holds ? known : condition;
        return holds;
    }

    bool expect_comparison(const Node& node, bool wanted) {
        const bool on_left = is_rising(node.in[0]);
        const Value rising = node.in[on_left ? 0 : 1], level = node.in[on_left ? 1 : 0];
        if (!is_rising(rising) || !is_level(level)) {
            return false;
        }
        require({node.op == Op::equal ? Test::never_equal
                 : on_left            ? (wanted ? Test::all_below : Test::none_below)
                                      : (wanted ? Test::all_above : Test::none_above),
                 rising, level, node.op == Op::less_signed});
        return true;
    }

    /// Makes `(a ^ b) < 0` false, which is how `OpSMod` asks whether it must adjust a remainder.
    bool expect_equal_signs(Value condition) {
        const Node node = code_[condition];
        if (node.op != Op::less_signed || !code_.is_constant(node.in[1], 0)) {
            return false;
        }
        const Node both = code_[node.in[0]];
        if (both.op != Op::bit_xor || !is_rising(both.in[0]) || !is_level(both.in[1])) {
            return false;
        }
        for (const Value each : both.in) {
            require({Test::none_below, each, node.in[1], true});
        }
        return true;
    }

    Code& code_;
    std::uint32_t lanes_;
    /// For each value, what it grows by from one thread of a stretch to the next, if that is fixed.
    /// It is *level* if that is 0, and *rising* if that is small.
    std::vector<std::optional<std::uint32_t>> steps_;
    /// For each value, one that equals it in a stretch.
    std::vector<Value> same_as_;
    /// For each block, the edges by which a stretch may get there.
    std::vector<std::vector<const Edge*>> entries_;
    /// What `expect` has been asked. A condition that it settled is a constant from then on.
    std::set<std::tuple<Value, bool, bool>> expected_;
    std::vector<Test> tests_;
    std::uint32_t given_ = 0;
};

} // namespace

std::optional<Interior> find_interior(Code code, const Lanes& lanes, Stages& stages) {
    const bool alone = lanes.count == 1;
    if (!alone && Facts(code).loops && code.nodes.size() <= most_interior_nodes) {
        optimize(code, stages, {most_interior_nodes, most_interior_nodes});
    }
    if (Facts(code).loops != alone ||
        code.nodes.size() > (alone ? most_nodes_alone : most_interior_nodes)) {
        return std::nullopt;
    }
    InteriorFinder finder(code, lanes.count);
    finder.run();
    return finder.result(stages);
}

} // namespace kernlet::compiler::flat
