#include "compiler/flat/passes/passes.hpp"

#include <array>
#include <map>

namespace kernlet::compiler::flat {

void reuse_loads(Code& code) {
    // Buffers may overlap, and so may group memory. A thread's variables do not.
    std::vector<std::uint32_t> stores_to(code.regions.size());
    for (const Block& block : code.blocks) {
        std::map<std::pair<std::vector<Value>, std::array<std::uint64_t, 7>>, Value> loaded;
        for (const Value value : block.nodes) {
            Node& node = code.nodes[value];
            const Access& at = node.access;
            if (node.op == Op::load && !at.is_volatile) {
                const auto [first, is_new] = loaded.try_emplace(
                    {node.in,
                     {at.region, at.offset, at.stride, at.bytes, std::uint64_t(node.type),
                      node.count, stores_to[at.region]}},
                    value);
                if (!is_new) {
                    node = {.op = Op::copy,
                            .type = node.type,
                            .in = {first->second},
                            .count = node.count,
                            .block = node.block};
                }
            } else if (node.op == Op::store && code.region_of(node).kind == Region::Kind::thread) {
                ++stores_to[at.region];
            } else if (!is_pure(node.op)) {
                loaded.clear();
            }
        }
    }
    simplify(code);
}

} // namespace kernlet::compiler::flat
