// Whether a kernel runs across lanes on cpu, and across how many.

#include "compiler/flat/passes/cpu/passes.hpp"

#include <bit>
#include <cmath>

namespace kernlet::compiler::flat {
namespace {

/// With more of its own memory for each thread, a vector's would not stay in the first cache.
constexpr std::uint64_t most_thread_memory = 2048;

Lanes arrange(std::uint32_t count, const Facts& facts, const Extent& size) {
    Lanes lanes{.count = count, .group_size = size};
    lanes.rows = !facts.barriers && !facts.subgroups && !facts.group_memory && !facts.group_ids &&
                 (size[0] > 1 || count == 1);
    const std::size_t axis = size[0] > 1 ? 0 : size[1] > 1 ? 1 : 2;
    if (lanes.rows || size[axis] % count == 0 || size[axis] == volume(size)) {
        lanes.axis = lanes.rows ? 0 : axis;
    }
    lanes.are_whole = (lanes.rows ? size[0] : volume(size)) % count == 0;
    return lanes;
}

/// Roughly the cycles that one node takes for all the lanes of a vector, or for one thread.
double cost_of(const Code& code, Value value, const Divergence& divergence, double lanes,
               const Environment& host) {
    const Node& node = code[value];
    const double pieces =
        std::max(1.0, 4 * lanes / host.vector_bytes) * (width_of(node.type) == 64 ? 2 : 1);
    const bool uniform =
        !divergence.shapes[value].varying && (node.type != Type::none || lanes == 1);
    if (is_atomic(node.op) || is_image(node.op)) {
        return lanes == 1 ? 10 : 12 * lanes;
    }
    if (has_address(node.op)) {
        const Shape index = divergence.shapes[node.in[1]], inner = divergence.shapes[node.in[2]];
        const std::uint64_t step = index.step * node.access.stride + inner.step;
        if (index.varying || inner.varying) {
            // An index from memory is scattered. One that was computed mostly steps with the lane.
            const auto is_loaded = [&](Value each) {
                return code[each].op == Op::load || code[each].op == Op::parameter;
            };
            return is_loaded(node.in[1]) ? 4 + 3 * lanes * node.count : 3 * pieces * node.count;
        }
        return uniform || step <= node.access.bytes ? pieces : 0.6 * lanes * node.count;
    }
    const double each = is_pure(node.op) && node.op >= Op::negate                  ? 3
                        : node.op >= Op::divide && node.op <= Op::remainder_signed ? 4
                                                                                   : 0.35;
    return node.op == Op::extract ? 0 : each * (uniform ? 1 : 1.3 * pieces);
}

/// For one thread, where each loop counts as eight rounds.
double cost_of(const Code& code, const Lanes& lanes, const Environment& host) {
    const Divergence divergence(code, lanes);
    const Loops loops(code);
    double total = 0;
    for (BlockId id = 0; id < code.blocks.size(); ++id) {
        const Block& block = code.blocks[id];
        double cost = (block.barrier ? 15 : 0) + (block.condition != 0 ? 1.5 : 0);
        for (const Value value : block.nodes) {
            cost += cost_of(code, value, divergence, lanes.count, host);
        }
        for (BlockId loop = loops.innermost[id]; loop != no_block; loop = loops.outer[loop]) {
            // Lanes that are done wait for the last.
            cost *= divergence.flows[loop].diverges ? 11 : 8;
        }
        total += cost;
    }
    return total /
           (lanes.rows ? lanes.count : std::min<double>(lanes.count, volume(lanes.group_size)));
}

} // namespace

Lanes choose_lanes(const Code& code, const Facts& facts, const Environment& host) {
    const Extent& size = code.group_size;
    if (facts.subgroups) {
        return arrange(subgroup_size, facts, size);
    }
    Lanes best = arrange(1, facts, size);
    // In lockstep, a thread that waits for another of its vector would wait for ever.
    const std::uint32_t threads = volume(size);
    if (threads == 1 || may_spin(code)) {
        return best;
    }
    // Kernels that were written on a GPU often leave out the barriers within a subgroup.
    if (facts.may_need_lockstep || (facts.group_memory && threads <= subgroup_size)) {
        return arrange(std::clamp(std::bit_ceil(threads), 4U, subgroup_size), facts, size);
    }
    if (facts.thread_memory > most_thread_memory && !facts.barriers) {
        return best;
    }
    double least = cost_of(code, best, host);
    const std::uint32_t native = host.vector_bytes / 4;
    // Two vectors at once hide the latency of each other's operations, which counts in loops.
    for (std::uint32_t count = facts.loops ? 2 * native : native; count >= 4; count /= 2) {
        const Lanes lanes = arrange(count, facts, size);
        if (const double cost = cost_of(code, lanes, host); cost < least) {
            best = lanes;
            least = cost;
        }
    }
    return best;
}

} // namespace kernlet::compiler::flat
