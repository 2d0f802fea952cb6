// Left alone, the driver spares registers, so that a multiprocessor can hold many threads. To fit,
// it waits for every few loads before it starts the next, and starts a fetch for the next round
// only after this round's matrix products. Fewer threads, each with many loads under way, are
// faster.

#include "compiler/flat/passes/cuda/passes.hpp"
#include "core/round_up.hpp"

#include <numeric>

namespace kernlet::compiler::flat {
namespace {

/// With so many a multiprocessor holds 1,024 threads, and so a group of any size.
constexpr std::uint32_t for_loads = 64;
/// That is a limit too, so a kernel must leave the driver some for its addresses.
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

/// Metal kernels fetch nothing ahead, and count on many groups at once. So the driver's thrift is
/// right, but for a long block that carries little into the next round, where it takes too many.
std::uint32_t for_small_products(const Code& code) {
    constexpr std::uint32_t half_of_all = 128;
    constexpr int most_unbounded = 192;
    const bool carries_little =
        std::ranges::all_of(code.blocks, [&, loops = Loops(code)](const Block& block) {
            return loops.latch[&block - code.blocks.data()] == no_block ||
                   block.parameters.size() <= many_words;
        });
    return carries_little && registers_needed(code) > most_unbounded
               ? std::min(half_of_all, most_registers(code.group_size))
               : 0;
}

} // namespace

// A multiprocessor gives them out by eights, to four warps at a time.
std::uint32_t most_registers(const Extent& group, std::uint32_t groups) {
    const std::uint64_t threads = round_up(volume(group) * groups, 4 * subgroup_size);
    return std::min<std::uint32_t>(65536 / threads / 8 * 8, 255);
}

void grant_registers(Code& code, Language language) {
    // A grant would limit a callee too.
    if (std::ranges::count(code.nodes, Op::call, &Node::op) != 0) {
        code.registers = 0;
    } else if (code.registers != 0) {
        return;
    } else if (std::ranges::any_of(code.nodes, is_matrix, &Node::op)) {
        code.registers =
            language == Language::msl ? for_small_products(code) : most_registers(code.group_size);
    } else if (longest_run_of_loads(code) >= many_words && registers_needed(code) <= most_needed) {
        code.registers = for_loads;
    }
}

} // namespace kernlet::compiler::flat
