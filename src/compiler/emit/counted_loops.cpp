#include "compiler/emit/counted_loops.hpp"

#include "core/text.hpp"

namespace kernlet::compiler::emit {
namespace {

/// What the second forms may add to a kernel's nodes, and so to the time of its compile.
constexpr std::size_t most_repeated_nodes = 1000;

class LoopCounter {
  public:
    LoopCounter(Speller& speller, BlockId header, BlockId latch)
        : spell_(speller), code_(speller.code), header_(header), loop_{.latch = latch} {
        spell_.block = header - 1;
    }

    std::optional<CountedLoop> run() {
        const std::string rounds = count_rounds();
        if (rounds.empty()) {
            return std::nullopt;
        }
        // The header runs once more than the rest. A branch may be there to skip the edge cases.
        for (BlockId id = header_ + 1; id <= loop_.latch; ++id) {
            for (const Value value : code_.blocks[id].nodes) {
                if (has_address(code_[value].op) && code_.dominates(id, loop_.latch)) {
                    settle(code_[value].in[0]);
                    look_ahead(code_[value]);
                }
            }
        }
        loop_.first_round += concat("const auto rounds = ", rounds, "; ");
        loop_.test = "rounds.end" + loop_.test;
        return loop_.settled.empty() ? std::nullopt : std::optional(loop_);
    }

  private:
    bool is_inside(Value value) const { return code_[value].block >= header_; }

    /// Whether a value is the same in each round, and can be had before the first.
    bool is_fixed(Value value) {
        if (!fixed_.contains(value)) {
            const Node& node = code_[value];
            const bool derived =
                is_inside(value) && node.op >= Op::extract && is_quick(node.op) &&
                std::ranges::all_of(node.in, [&](Value in) { return is_fixed(in); });
            fixed_[value] = !spell_.shape(value).varying && (derived || !is_inside(value));
        }
        return fixed_[value];
    }
    bool is_level(Value value) { return is_fixed(value) && spell_.shape(value).is_uniform(); }

    /// The name of a value that is fixed or has a slope, which is then computed for the first
    /// round.
    std::string first(Value value) {
        if (is_inside(value) && code_[value].op != Op::parameter && written_.insert(value).second) {
            std::ranges::for_each(code_[value].in, [&](Value in) { first(in); });
            loop_.first_round += spell_.statement(value) + ' ';
        }
        return spell_.name(value);
    }

    /// A u32 that says what each round adds to a value; empty if that changes. `depth` bounds the
    /// expression's length.
    std::string slope_of(Value value, int depth = 8) {
        const Node& node = code_[value];
        if (node.type != Type::u32 || spell_.shape(value).varying || depth == 0) {
            return "";
        }
        if (is_fixed(value)) {
            return "0u";
        }
        if (node.op == Op::parameter) {
            const Value increment = spell_.loops.as_counter(code_, value).increment;
            return increment && is_level(increment) ? first(increment) : "";
        }
        std::string a, b;
        if (node.op == Op::add || node.op == Op::subtract) {
            a = slope_of(node.in[0], depth - 1);
            b = slope_of(node.in[1], depth - 1);
        } else if (node.op == Op::multiply || node.op == Op::shift_left) {
            const bool turned = node.op == Op::multiply && is_level(node.in[0]);
            a = slope_of(node.in[turned], depth - 1);
            b = is_level(node.in[!turned]) ? first(node.in[!turned]) : "";
        }
        return a.empty() || b.empty() ? "" : concat('(', a, ' ', symbol_of(node.op), ' ', b, ')');
    }

    /// The `Rounds` of metal_library/flat/rounds.h; empty if the header does not count them.
    std::string count_rounds() {
        const Block& block = code_.blocks[header_];
        if (block.edges.size() != 2 || !spell_.shape(block.condition).is_uniform()) {
            return "";
        }
        const auto leaves = [&](const Edge& edge) { return edge.to > loop_.latch; };
        if (leaves(block.edges[0]) == leaves(block.edges[1])) {
            return "";
        }
        bool stays_if = leaves(block.edges[1]);
        Value condition = block.condition;
        for (; code_[condition].op == Op::logical_not; condition = code_[condition].in[0]) {
            stays_if = !stays_if;
        }
        const Node& test = code_[condition];
        if (test.op != Op::less && test.op != Op::less_signed) {
            return "";
        }
        // It stays while `counter < limit`, or while `!(limit < counter)`.
        const Value counter = test.in[!stays_if], limit = test.in[stays_if];
        const std::string slope = slope_of(counter);
        if (slope.empty() || !is_level(limit)) {
            return "";
        }
        return concat("count_rounds<", test.op == Op::less ? "u32, " : "i32, ", !stays_if, ">(",
                      first(counter), ", ", slope, ", ", first(limit), ')');
    }

    void settle(Value guard) {
        if (!tried_.insert(guard).second) {
            return;
        }
        const Node& node = code_[guard];
        if (node.op == Op::bit_and) {
            std::ranges::for_each(node.in, [&](Value in) { settle(in); });
        }
        if (node.op != Op::less || node.block <= header_ || !is_level(node.in[1])) {
            return;
        }
        const Value index = node.in[0];
        const std::uint32_t step = spell_.shape(index).step;
        if (const std::string slope = slope_of(index); !slope.empty() && step <= longest_step) {
            loop_.settled.insert(guard);
            loop_.test += concat(" && rounds.stay_below(", first(index), ", ", slope, ", ",
                                 step * (spell_.lanes.count - 1), ", ", first(node.in[1]), ')');
        }
    }

    /// Where a thread reads a run whose start it has loaded, as a row of a sparse matrix, the runs
    /// of the next threads mostly follow.
    void look_ahead(const Node& node) {
        const Counter counter = spell_.loops.as_counter(code_, node.in[1]);
        if (spell_.lanes.count == 1 && node.op == Op::load &&
            code_.region_of(node).kind == Region::Kind::buffer &&
            code_.is_constant(counter.increment, 1) && code_[counter.first].op == Op::load) {
            loop_.first_round += concat("look_ahead(bytes(r", node.access.region, "), u64(",
                                        first(node.in[1]), ") * ", node.access.stride, "); ");
        }
    }

    Speller& spell_;
    const Code& code_;
    BlockId header_;
    CountedLoop loop_;
    std::map<Value, bool> fixed_;
    std::set<Value> written_, tried_;
};

} // namespace

CountedLoops find_counted_loops(Speller& speller) {
    const Code& code = speller.code;
    if (speller.target != Target::cpu || code.keeps_calls) {
        return {};
    }
    const Loops& loops = speller.loops;
    CountedLoops found;
    std::size_t room = most_repeated_nodes;
    for (BlockId header = 0; header < code.blocks.size(); ++header) {
        const BlockId latch = loops.latch[header];
        bool is_plain = latch != no_block;
        std::size_t size = 0;
        for (BlockId id = header; is_plain && id <= latch; ++id) {
            is_plain = loops.innermost[id] == header && !code.blocks[id].barrier;
            size += code.blocks[id].nodes.size();
        }
        if (!is_plain || size > room) {
            continue;
        }
        if (auto loop = LoopCounter(speller, header, latch).run()) {
            found[header] = std::move(*loop);
            room -= size;
        }
    }
    return found;
}

} // namespace kernlet::compiler::emit
