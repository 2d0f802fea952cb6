#include "compiler/flat/facts.hpp"

#include <set>
#include <utility>

namespace kernlet::shader::flat {
namespace {

/// Whether a branch in a loop depends on what other threads write, read in that loop or another.
bool may_spin(const Code& code, const Loops& loops) {
    std::vector<bool> shared(code.nodes.size());
    for (bool changed = true; std::exchange(changed, false);) {
        const auto taint = [&](Value value) {
            changed |= !shared[value];
            shared[value] = true;
        };
        for (BlockId id = 0; id < code.blocks.size(); ++id) {
            const Block& block = code.blocks[id];
            if (loops.innermost[id] == no_block) {
                continue;
            }
            for (const Value value : block.nodes) {
                const Node& node = code[value];
                if (node.op == Op::atomic || node.access.is_volatile ||
                    std::ranges::any_of(node.in, [&](Value each) { return bool(shared[each]); })) {
                    taint(value);
                }
            }
            for (const Edge& edge : block.edges) {
                for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
                    if (shared[edge.arguments[i]]) {
                        taint(code.blocks[edge.to].parameters[i]);
                    }
                }
            }
            if (shared[block.condition]) {
                return true;
            }
        }
    }
    return false;
}

bool reads_before_barrier(const Code& code) {
    // For each block, the regions that may have been written on the way from the last barrier.
    std::vector<std::set<std::uint32_t>> written(code.blocks.size());
    for (bool changed = true; std::exchange(changed, false);) {
        for (BlockId id = 0; id < code.blocks.size(); ++id) {
            const Block& block = code.blocks[id];
            std::set<std::uint32_t> regions = written[id];
            for (const Value value : block.nodes) {
                const Node& node = code[value];
                if (node.op == Op::store && code.region_of(node).kind == Region::Kind::group) {
                    regions.insert(node.access.region);
                } else if (node.op == Op::load && regions.contains(node.access.region)) {
                    return true;
                }
            }
            for (const Edge& edge : block.edges) {
                for (const std::uint32_t region : regions) {
                    changed |= !block.barrier && written[edge.to].insert(region).second;
                }
            }
        }
    }
    return false;
}

} // namespace

Facts::Facts(const Code& code) {
    const Loops all_loops(code);
    std::set<std::uint32_t> own;
    for (BlockId id = 0; id < code.blocks.size(); ++id) {
        barriers |= code.blocks[id].barrier;
        loops |= all_loops.latch[id] != no_block;
    }
    for (const Node& node : code.nodes) {
        subgroups |= is_subgroup(node.op);
        shares_buffers |= node.op == Op::fence || node.access.is_volatile;
        images |= node.op == Op::image;
        group_ids |= node.op == Op::input && ((node.bits >= local_id && node.bits < group_count) ||
                                              node.bits == local_index);
        if (has_address(node.op)) {
            const Region& region = code.region_of(node);
            ++accesses;
            group_memory |= region.kind == Region::Kind::group;
            if (region.kind == Region::Kind::thread && own.insert(node.access.region).second) {
                thread_memory += region.size;
            }
        }
    }
    may_spin = flat::may_spin(code, all_loops);
    reads_before_barrier = group_memory && flat::reads_before_barrier(code);
}

} // namespace kernlet::shader::flat
