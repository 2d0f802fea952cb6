#include "compiler/emit/interior.hpp"

#include "compiler/emit/speller.hpp"
#include "compiler/flat/passes/passes.hpp"
#include "core/text.hpp"

#include <bit>
#include <numeric>
#include <tuple>

namespace kernlet::compiler::emit {
namespace {

/// In a longer kernel, or one with loops, the tests count for less than a second compile. But a
/// very short one with loops, such as a sparse product, pays for them in each thread that runs
/// alone.
constexpr std::size_t most_interior_nodes = 1200, most_nodes_alone = 100;
/// A quotient is worth expecting only if it lasts for so many vectors.
constexpr std::uint64_t fewest_vectors = 8;

/// What has to hold in a stretch. It may rely on those before it.
struct Test {
    /// A function of `Rise`, in metal_library/flat/interior.h. Without one, `value` is level, and
    /// is given to the kernel or else is a bool that must equal `limit`.
    std::string_view relation;
    Value value = 0, limit = 0;
    bool is_signed = false;
    /// The input that receives the result, if there is one.
    Value given = 0;
};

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
    std::optional<Interior> result() const {
        if (std::ranges::all_of(tests_, [](const Test& test) { return test.relation.empty(); })) {
            return std::nullopt;
        }
        Interior interior{reach(), given_, code_, code_};
        for (Value value = 1; value < code_.nodes.size(); ++value) {
            if (Node& node = interior.code.nodes[value];
                origin(value) != value && node.op != Op::parameter) {
                node = {
                    .op = Op::copy, .type = node.type, .in = {origin(value)}, .block = node.block};
            }
        }
        simplify(interior.code);
        Stages stages;
        optimize(interior.code, stages);
        return interior;
    }

  private:
    Value origin(Value value) const {
        return same_as_[value] == value ? value : origin(same_as_[value]);
    }
    bool is_level(Value value) const { return steps_[value] == 0; }
    bool is_rising(Value value) const { return steps_[value] > 0 && steps_[value] <= longest_step; }

    Value add_ambient(Op op, Type type, std::uint64_t bits) {
        same_as_.push_back(code_.nodes.size());
        steps_.emplace_back(0);
        code_.nodes.push_back(
            {op, type, {}, op == Op::input ? 0 : bits, std::uint32_t(op == Op::input ? bits : 0)});
        return same_as_.back();
    }
    Value give(Test test) {
        test.given = add_ambient(Op::input, Type::u32, first_given + given_++);
        tests_.push_back(test);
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
        const bool divides = node.op >= Op::divide && node.op <= Op::remainder_signed;
        if (is_level(value) && divides) {
            same_as_[value] = give({.value = value});
        } else if (divides || node.op == Op::shift_right || node.op == Op::bit_and) {
            expect_one_quotient(value, node);
        } else if (node.op == Op::select && !steps_[value]) {
            expect_choice(value, node);
        } else if (node.op == Op::minimum || node.op == Op::maximum) {
            for (const int side : {0, 1}) {
                if (is_rising(node.in[side]) && is_level(node.in[1 - side])) {
                    tests_.push_back({node.op == Op::minimum ? "none_above" : "none_below",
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
            divisor = add_ambient(Op::constant, Type::u32, known);
        }
        if (is_known && known < fewest_vectors * lanes_ * steps_[dividend].value_or(0)) {
            return;
        }
        const bool is_signed = node.op == Op::divide_signed || node.op == Op::remainder_signed;
        if (node.op < Op::remainder || node.op == Op::shift_right) {
            same_as_[value] = give({"one_quotient", dividend, divisor, is_signed});
        } else {
            const Value multiple = give({"one_multiple", dividend, divisor, is_signed});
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
        const Value known = add_ambient(Op::constant, Type::boolean, wanted);
        bool holds = false;
        if (is_level(condition)) {
            if ((holds = is_likely && is_pure(node.op))) {
                tests_.push_back({.value = condition, .limit = known});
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
        tests_.push_back({node.op == Op::equal ? "never_equal"
                          : on_left            ? (wanted ? "all_below" : "none_below")
                                               : (wanted ? "all_above" : "none_above"),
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
            tests_.push_back({"none_below", each, node.in[1], true});
        }
        return true;
    }

    std::string reach() const {
        Speller spell(code_, {.rows = true, .group_size = code_.group_size}, Target::cpu);
        std::string text;
        std::set<Value> written;
        const auto need = [&](const auto& self, Value value) -> void {
            if (!is_ambient(code_[value].op) && written.insert(value).second) {
                std::ranges::for_each(code_[value].in, [&](Value in) { self(self, in); });
                text +=
                    concat("    ", spell.declared_type(value), ' ', spell.statement(value), '\n');
            }
        };
        for (const auto& [relation, value, limit, is_signed, given] : tests_) {
            need(need, value);
            need(need, limit);
            if (!relation.empty()) {
                text +=
                    concat("    count = Rise<", is_signed ? "i32" : "u32", ">{", spell.name(value),
                           ", ", steps_[value].value_or(0), ", count}.", relation, '(',
                           spell.name(limit), given ? ", " + spell.name(given) : "",
                           ");\n    if (count < lanes) return 0;\n");
            } else if (given) {
                text += concat("    ", spell.name(given), " = ", spell.name(value), ";\n");
            } else {
                text += concat("    if (", spell.name(value), " != ", spell.name(limit),
                               ") return 0;\n");
            }
        }
        return text + "    return count;\n";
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
    std::size_t given_ = 0;
};

} // namespace

std::optional<Interior> find_interior(Code code, const Lanes& lanes) {
    const bool alone = lanes.count == 1;
    if (!alone && Facts(code).loops && code.nodes.size() <= most_interior_nodes) {
        Stages stages;
        optimize(code, stages, most_interior_nodes);
    }
    if (Facts(code).loops != alone ||
        code.nodes.size() > (alone ? most_nodes_alone : most_interior_nodes)) {
        return std::nullopt;
    }
    InteriorFinder finder(code, lanes.count);
    finder.run();
    return finder.result();
}

} // namespace kernlet::compiler::emit
