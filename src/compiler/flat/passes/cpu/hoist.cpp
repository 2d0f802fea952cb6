#include "compiler/flat/passes/cpu/passes.hpp"

#include <algorithm>

namespace kernlet::compiler::flat {
namespace {

/// Each takes a register for the whole loop.
constexpr std::size_t most_loads = 8;

void hoist_from(Code& code, const Loops& loops, BlockId header) {
    std::set<Value> invariant, moved;
    std::vector<Value> order, pending;
    const auto is_known = [&](Value value) {
        return code[value].block < header || invariant.contains(value);
    };
    for (BlockId id = header; id <= loops.latch[header]; ++id) {
        if (loops.innermost[id] != header || !code.dominates(id, loops.latch[header])) {
            continue;
        }
        for (const Value value : code.blocks[id].nodes) {
            const Node& node = code[value];
            const bool loads = node.op == Op::load && !code.region_of(node).writable;
            if ((loads || is_pure(node.op)) && std::ranges::all_of(node.in, is_known)) {
                invariant.insert(value);
                order.push_back(value);
                if (loads && pending.size() < most_loads) {
                    pending.push_back(value);
                }
            }
        }
    }
    while (!pending.empty()) {
        const Value value = pending.back();
        pending.pop_back();
        if (invariant.contains(value) && moved.insert(value).second) {
            pending.insert(pending.end(), code[value].in.begin(), code[value].in.end());
        }
    }
    for (const Value value : order) {
        if (moved.contains(value)) {
            std::erase(code.blocks[code[value].block].nodes, value);
            code.nodes[value].block = header - 1;
            code.blocks[header - 1].nodes.push_back(value);
        }
    }
}

} // namespace

void hoist_loads(Code& code) {
    const Loops loops(code);
    for (BlockId header = code.blocks.size(); header-- > 0;) {
        if (loops.latch[header] != no_block) {
            hoist_from(code, loops, header);
        }
    }
}

} // namespace kernlet::compiler::flat
