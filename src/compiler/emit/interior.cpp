#include "compiler/emit/interior.hpp"

#include "core/text.hpp"

namespace kernlet::shader::emit {
namespace {

/// In a longer kernel, or one with loops, the comparisons count for less than a second compile.
constexpr std::size_t most_interior_nodes = 800;

class InteriorFinder {
  public:
    explicit InteriorFinder(Speller& speller)
        : spell_(speller), code_(speller.code), courses_(code_.nodes.size()) {
        for (Value value = 1; value < code_.nodes.size(); ++value) {
            if (is_ambient(code_[value].op)) {
                const bool is_x = code_[value].op == Op::input && code_[value].bits == global_id;
                courses_[value] = is_x ? Course::rising : Course::level;
            }
        }
    }

    std::string run() {
        std::vector<bool> reached(code_.blocks.size());
        reached[0] = true;
        for (BlockId id = 0; id < code_.blocks.size(); ++id) {
            const Block& block = code_.blocks[id];
            for (const Value value : block.nodes) {
                courses_[value] = course_of(value);
                if (reached[id] && has_address(code_[value].op)) {
                    expect(code_[value].in[0], true);
                }
            }
            if (!reached[id]) {
                continue;
            }
            if (block.edges.size() == 2) {
                const bool first = work_after(block.edges[0].to) >= work_after(block.edges[1].to);
                if (expect(block.condition, first)) {
                    reached[block.edges[first ? 0 : 1].to] = true;
                    continue;
                }
            }
            for (const Edge& edge : block.edges) {
                reached[edge.to] = true;
            }
        }
        return test();
    }

  private:
    /// How a value goes along a row: rising is by the same step from each thread to the next.
    enum class Course : std::uint8_t { other, level, rising };

    bool is_level(Value value) const { return courses_[value] == Course::level; }
    bool is_rising(Value value) const {
        const std::uint32_t step = spell_.shape(value).step;
        return courses_[value] == Course::rising && step != 0 && step <= longest_step;
    }

    Course course_of(Value value) const {
        const Node& node = code_[value];
        const bool reads = node.op == Op::load && !code_.region_of(node).writable;
        if (spell_.shape(value).varying || !(reads || (is_pure(node.op) && node.op > Op::hold)) ||
            std::ranges::any_of(node.in, [&](Value in) { return courses_[in] == Course::other; })) {
            return Course::other;
        }
        if (std::ranges::all_of(node.in, [&](Value in) { return is_level(in); })) {
            return Course::level;
        }
        const bool scales = (node.op == Op::multiply || node.op == Op::shift_left) &&
                            code_[node.in[1]].op == Op::constant;
        return scales || node.op == Op::add || node.op == Op::subtract ? Course::rising
                                                                       : Course::other;
    }

    std::size_t work_after(BlockId target) const {
        std::size_t work = 0;
        for (BlockId id = target; id < code_.blocks.size(); ++id) {
            work += code_.dominates(target, id) ? code_.blocks[id].nodes.size() : 0;
        }
        return work;
    }

    /// Expects of the comparisons what would give `condition` this value. Says whether they do.
    bool expect(Value condition, bool wanted, bool is_part = false) {
        const Node& node = code_[condition];
        if (is_level(condition)) {
            // By itself it is only a branch, and a parameter may well choose either side.
            return is_part && is_pure(node.op) && node.op != Op::constant &&
                   settle(condition, wanted);
        }
        if (node.op == Op::logical_not) {
            return expect(node.in[0], !wanted, is_part);
        }
        if (node.op == (wanted ? Op::bit_and : Op::bit_or)) {
            const bool first = expect(node.in[0], wanted, true);
            return expect(node.in[1], wanted, true) && first;
        }
        const bool compares =
            node.op == Op::less || node.op == Op::less_signed || (node.op == Op::equal && !wanted);
        const bool moves = compares && ((is_rising(node.in[0]) && is_level(node.in[1])) ||
                                        (is_level(node.in[0]) && is_rising(node.in[1])));
        return moves && settle(condition, wanted);
    }

    bool settle(Value condition, bool wanted) {
        return expected_.try_emplace(condition, wanted).first->second == wanted;
    }

    void need(Value value, std::set<Value>& needed) const {
        if (!is_ambient(code_[value].op) && needed.insert(value).second) {
            for (const Value each : code_[value].in) {
                need(each, needed);
            }
        }
    }

    std::string holds(const Node& comparison, bool wanted) {
        const bool on_left = is_rising(comparison.in[0]);
        const Value rising = comparison.in[on_left ? 0 : 1], level = comparison.in[on_left ? 1 : 0];
        const std::string_view relation = comparison.op == Op::equal ? "never_equal"
                                          : on_left ? (wanted ? "all_below" : "none_below")
                                                    : (wanted ? "all_above" : "none_above");
        return concat("Rise<", comparison.op == Op::less_signed ? "i32" : "u32", ">(",
                      spell_.name(rising), ", ", spell_.shape(rising).step, ", count).", relation,
                      '(', spell_.name(level), ')');
    }

    std::string test() {
        std::set<Value> needed;
        std::vector<std::string> tests;
        for (const auto& [condition, wanted] : expected_) {
            if (is_level(condition)) {
                need(condition, needed);
                tests.push_back((wanted ? "" : "!") + spell_.name(condition));
                continue;
            }
            for (const Value each : code_[condition].in) {
                need(each, needed);
            }
            tests.push_back(holds(code_[condition], wanted));
        }
        std::string text;
        for (const Block& block : code_.blocks) {
            for (const Value value : block.nodes) {
                text += needed.contains(value) ? concat("    ", spell_.declared_type(value), ' ',
                                                        spell_.statement(value), '\n')
                                               : "";
            }
        }
        spell_.expected = expected_;
        return tests.empty() ? ""
                             : concat(text, "    return ", join(tests, " &&\n        "), ";\n");
    }

    Speller& spell_;
    const Code& code_;
    std::vector<Course> courses_;
    std::map<Value, bool> expected_;
};

} // namespace

std::string find_interior(Speller& speller, const Facts& facts) {
    const bool pays = speller.lanes.rows && speller.lanes.count > 1 && !facts.loops &&
                      speller.code.nodes.size() <= most_interior_nodes;
    return pays ? InteriorFinder(speller).run() : "";
}

} // namespace kernlet::shader::emit
