// Left alone, the driver keeps a simple kernel to about 32 registers, so that a multiprocessor can
// hold all the threads that it has room for. To fit, it waits for every few loads before it starts
// the next. Half the threads, each with many loads under way, move more bytes.

#include "compiler/flat/passes/cuda/passes.hpp"

#include <numeric>

namespace kernlet::compiler::flat {
namespace {

/// The most with which a multiprocessor holds 1,024 threads, and so a group of any size.
constexpr std::uint32_t granted = 64;
/// The grant is a limit too, so a kernel must leave the driver some for addresses and guards.
constexpr int most_needed = 60;
constexpr int many_words = 32;

int words_in(Type type) { return int(width_of(type) / 32); }

bool is_load(const Node& node) { return node.op == Op::load || node.op == Op::load_or; }

/// The most words that a block loads from buffers with no store to one in between.
int longest_run_of_loads(const Code& code) {
    int longest = 0;
    for (const Block& block : code.blocks) {
        int words = 0;
        for (const Value value : block.nodes) {
            const Node& node = code[value];
            if (has_address(node.op) && code.region_of(node).kind == Region::Kind::buffer) {
                words = is_load(node) ? words + int(node.count) * words_in(node.type) : 0;
                longest = std::max(longest, words);
            }
        }
    }
    return longest;
}

/// The most words that are still needed at one place, if the code runs in the order that it has.
int registers_needed(const Code& code) {
    const Loops loops(code);
    std::vector<std::size_t> first(code.nodes.size()), last(code.nodes.size()), ends;
    std::size_t place = 0;
    for (const Block& block : code.blocks) {
        ++place;
        std::ranges::for_each(block.parameters, [&](Value value) { first[value] = place; });
        std::ranges::for_each(block.nodes, [&](Value value) { first[value] = ++place; });
        ends.push_back(++place);
    }
    for (BlockId id = 0; id < code.blocks.size(); ++id) {
        const auto use = [&](Value value, std::size_t until) {
            // What comes from outside a loop is needed in every round.
            for (BlockId header = loops.innermost[id];
                 header != no_block && header > code[value].block; header = loops.outer[header]) {
                until = ends[loops.latch[header]];
            }
            last[value] = std::max(last[value], until);
        };
        const Block& block = code.blocks[id];
        for (const Value value : block.nodes) {
            std::ranges::for_each(code[value].in, [&](Value each) { use(each, first[value]); });
        }
        for (const Edge& edge : block.edges) {
            std::ranges::for_each(edge.arguments, [&](Value each) { use(each, ends[id]); });
        }
    }
    std::vector<int> needed(place + 1);
    for (Value value = 1; value < code.nodes.size(); ++value) {
        const Node& node = code[value];
        // Any instruction can read the launch.
        const bool is_free = is_load(node) && code.region_of(node).kind == Region::Kind::launch;
        if (first[value] != 0 && last[value] > first[value] && node.count == 1 && !is_free) {
            needed[first[value]] += words_in(node.type);
            needed[last[value]] -= words_in(node.type);
        }
    }
    std::partial_sum(needed.begin(), needed.end(), needed.begin());
    return std::ranges::max(needed);
}

} // namespace

void grant_registers(Code& code) {
    const bool calls = std::ranges::count(code.nodes, Op::call, &Node::op) != 0;
    if (!calls && longest_run_of_loads(code) >= many_words &&
        registers_needed(code) <= most_needed) {
        code.registers = granted;
    }
}

} // namespace kernlet::compiler::flat
