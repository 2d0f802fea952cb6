#include "compiler/flat/facts.hpp"

#include <set>
#include <utility>

namespace kernlet::compiler::flat {
namespace {

/// How threads touch a variable. Atomic updates give the same total in any order.
enum class Use : std::uint8_t { read, write, update };

Use use_of(const Node& node) {
    return node.op == Op::load || node.op == Op::atomic_load || node.op == Op::load_tiles ||
                   node.op == Op::load_tiles_turned
               ? Use::read
           : node.op == Op::store || node.op == Op::atomic_store ? Use::write
                                                                 : Use::update;
}

bool leaves_out_barrier(const Code& code) {
    // For each block, what may have been done to each region on the way from the last barrier.
    using Uses = std::set<std::pair<std::uint32_t, Use>>;
    std::vector<Uses> before(code.blocks.size());
    for (bool changed = true; std::exchange(changed, false);) {
        for (BlockId id = 0; id < code.blocks.size(); ++id) {
            const Block& block = code.blocks[id];
            Uses uses = before[id];
            for (const Value value : block.nodes) {
                const Node& node = code[value];
                if (!has_address(node.op) || code.region_of(node).kind != Region::Kind::group) {
                    continue;
                }
                for (const Use other : {Use::read, Use::write, Use::update}) {
                    if (other != use_of(node) && uses.contains({node.access.region, other})) {
                        return true;
                    }
                }
                uses.emplace(node.access.region, use_of(node));
            }
            for (const Edge& edge : block.edges) {
                for (const auto& use : uses) {
                    changed |= !block.barrier && before[edge.to].insert(use).second;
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
        shares_buffers |=
            node.op == Op::group_fence || node.op == Op::device_fence || node.access.is_volatile;
        images |= is_image(node.op);
        group_ids |=
            node.op == Op::input &&
            ((node.which >= local_id && node.which < group_count) || node.which == local_index);
        if (has_address(node.op)) {
            const Region& region = code.region_of(node);
            ++accesses;
            group_memory |= region.kind == Region::Kind::group;
            if (region.kind == Region::Kind::thread && own.insert(node.access.region).second) {
                thread_memory += region.size;
            }
        }
    }
    may_need_lockstep = group_memory && leaves_out_barrier(code);
}

} // namespace kernlet::compiler::flat
