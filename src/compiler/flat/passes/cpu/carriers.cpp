#include "compiler/flat/passes/cpu/carriers.hpp"

#include "compiler/flat/passes/cpu/events.hpp"

#include <utility>

namespace kernlet::compiler::flat {
namespace {

/// Where the sides of a branch meet, if they are short and have no effect. Else `no_block`.
BlockId join_after(const Code& code, BlockId branch) {
    constexpr int most_blocks = 64;
    std::set<BlockId> open{branch};
    for (int step = 0; step == 0 || open.size() > 1; ++step) {
        const BlockId id = open.extract(open.begin()).value();
        const Block& block = code.blocks[id];
        const auto acts = [&](Value value) { return has_effect(code[value]); };
        if (step == most_blocks || block.edges.empty() || !code.dominates(branch, id) ||
            (step != 0 && (block.barrier || std::ranges::any_of(block.nodes, acts)))) {
            return no_block;
        }
        for (const Edge& edge : block.edges) {
            if (edge.to <= id) {
                return no_block;
            }
            open.insert(edge.to);
        }
    }
    return *open.begin();
}

} // namespace

Carriers::Carriers(const Code& code, std::vector<bool> sources, bool of_shuffles)
    : values(code.nodes.size()), regions(std::move(sources)), unread(code.nodes.size()),
      choosers(code.blocks.size()), only_chooses(code.blocks.size()) {
    for (BlockId id = 0; id < code.blocks.size(); ++id) {
        if (const BlockId join =
                code.blocks[id].edges.size() == 2 ? join_after(code, id) : no_block;
            join != no_block) {
            choosers[join].push_back(id);
            only_chooses[id] = true;
        }
    }
    for (Value value = 1; value < code.nodes.size(); ++value) {
        values[value] = unread[value] = code[value].op == Op::unwritten;
    }
    for (bool changed = true; std::exchange(changed, false);) {
        for (const Block& block : code.blocks) {
            for (const Value value : block.nodes) {
                const Node& node = code[value];
                bool follows =
                    std::ranges::any_of(node.in, [&](Value in) { return bool(values[in]); });
                if (has_address(node.op)) {
                    const Region::Kind kind = code.region_of(node).kind;
                    changed |=
                        set_flag(regions, node.access.region,
                                 follows && node.op != Op::load &&
                                     (kind == Region::Kind::group || kind == Region::Kind::thread));
                    follows |= regions[node.access.region];
                }
                changed |=
                    set_flag(values, value, follows || (of_shuffles && node.op == Op::shuffle));
                changed |=
                    set_flag(unread, value,
                             node.op == Op::select && (unread[node.in[1]] || unread[node.in[2]]));
            }
            for (const Edge& edge : block.edges) {
                const bool is_chosen = std::ranges::any_of(choosers[edge.to], [&](BlockId id) {
                    return bool(values[code.blocks[id].condition]);
                });
                for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
                    const Value parameter = code.blocks[edge.to].parameters[i];
                    changed |= set_flag(values, parameter, is_chosen || values[edge.arguments[i]]);
                    changed |= set_flag(unread, parameter, unread[edge.arguments[i]]);
                }
            }
        }
    }
}

} // namespace kernlet::compiler::flat
