#include "compiler/flat/builder.hpp"
#include "compiler/flat/passes/passes.hpp"

#include <algorithm>

namespace kernlet::compiler::flat {
namespace {

/// Runs a loop's counters, to learn how many rounds it has.
class Rounds {
  public:
    Rounds(const Code& code, BlockId header, BlockId latch)
        : code_(code), header_(header), latch_(latch) {}

    /// `exit` is the block with the one edge that leaves. Nothing if the count is unknown or large.
    std::optional<std::size_t> count(const Block& exit, bool leaves_if, std::size_t most_rounds) {
        const auto& edges = code_.blocks[latch_].edges;
        const Edge& back = *std::ranges::find(edges, header_, &Edge::to);
        pass(code_.blocks[header_ - 1].edges[0]);
        for (std::size_t round = 1; round <= most_rounds + 1; ++round) {
            const auto condition = value_of(exit.condition);
            if (!condition || bool(*condition) == leaves_if) {
                return condition ? std::optional(round) : std::nullopt;
            }
            pass(back);
        }
        return std::nullopt;
    }

  private:
    using Known = std::optional<std::uint64_t>;

    void pass(const Edge& edge) {
        std::unordered_map<Value, Known> next;
        for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
            next[code_.blocks[header_].parameters[i]] = value_of(edge.arguments[i]);
        }
        known_ = std::move(next);
    }

    Known value_of(Value value) {
        const Node& node = code_[value];
        if (node.op == Op::constant) {
            return node.bits;
        }
        if (known_.contains(value)) {
            return known_[value];
        }
        if (node.block < header_ || node.op < Op::add || !is_pure(node.op)) {
            return std::nullopt;
        }
        std::vector<std::uint64_t> operands;
        for (const Value each : node.in) {
            const Known operand = value_of(each);
            if (!operand) {
                return known_[value] = std::nullopt;
            }
            operands.push_back(*operand);
        }
        return known_[value] = compute(node, code_[node.in[0]].type, operands);
    }

    const Code& code_;
    BlockId header_, latch_;
    std::unordered_map<Value, Known> known_;
};

/// The size of a loop once it is unrolled; 0 if it should not be. Up to `room`, any loop should.
std::size_t unrolled_size(const Code& code, const Loops& loops, BlockId header, std::size_t room,
                          const Unrolling& unrolling) {
    std::size_t size = 0, exits = 0;
    BlockId exit = header;
    bool indexes_own_array = false;
    for (BlockId id = header; id <= loops.latch[header]; ++id) {
        const Block& block = code.blocks[id];
        if (loops.innermost[id] != header || (block.barrier && !unrolling.with_barriers) ||
            block.stays_rolled) {
            return 0;
        }
        size += 1 + std::ranges::count_if(
                        block.nodes, [&](Value value) { return code[value].op != Op::extract; });
        for (const Value value : block.nodes) {
            const Node& node = code[value];
            indexes_own_array |= has_address(node.op) && !code.has_fixed_address(node) &&
                                 code.region_of(node).kind >= Region::Kind::thread;
            // Such a loop is pipelined instead.
            room = is_tile_operation(node.op) ? 0 : room;
        }
        for (const Edge& edge : block.edges) {
            if (!loops.contains(header, edge.to)) {
                exit = id;
                ++exits;
            }
        }
    }
    const Block& last = code.blocks[exit];
    if ((!indexes_own_array && room == 0) || exits != 1 || last.edges.size() != 2 ||
        !code.dominates(exit, loops.latch[header])) {
        return 0;
    }
    const auto rounds =
        Rounds(code, header, loops.latch[header])
            .count(last, !loops.contains(header, last.edges[0].to), unrolling.rounds);
    size *= rounds.value_or(0);
    return indexes_own_array || size <= room ? size : 0;
}

} // namespace

std::set<BlockId> loops_to_unroll(const Code& code, const Unrolling& unrolling) {
    const std::size_t room = unrolling.room, each = unrolling.each;
    const Loops loops(code);
    std::set<BlockId> chosen;
    // Their elements gain the most from being registers.
    const bool has_matrices = std::ranges::any_of(code.nodes, is_matrix, &Node::op);
    std::size_t total = code.nodes.size();
    for (BlockId header = 0; header < code.blocks.size(); ++header) {
        const std::size_t size = loops.latch[header] == no_block
                                     ? 0
                                     : unrolled_size(code, loops, header,
                                                     std::min(has_matrices ? 8 * each : each,
                                                              room - std::min(room, total)),
                                                     unrolling);
        const std::size_t most = unrolling.most * (has_matrices ? 8 : 1);
        if (size != 0 && size <= most && (total += size) <= unrolling.most_in_all + most) {
            chosen.insert(header);
        }
    }
    return chosen;
}

} // namespace kernlet::compiler::flat
