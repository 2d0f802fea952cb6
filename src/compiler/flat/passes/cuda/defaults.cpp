// With few predicates to keep the guards in, the driver would put each select soon after its load,
// and so wait for every few loads before it starts the next.

#include "compiler/flat/passes/cuda/passes.hpp"

namespace kernlet::compiler::flat {

void load_with_defaults(Code& code) {
    std::vector<std::uint32_t> uses(code.nodes.size());
    for (const Block& block : code.blocks) {
        for_each_operand(code, block, [&](Value value) { ++uses[value]; });
    }
    for (Node& node : code.nodes) {
        if (node.op != Op::select || code[node.in[2]].op != Op::constant) {
            continue;
        }
        if (Node& load = code.nodes[node.in[1]];
            load.op == Op::load && load.in[0] == node.in[0] && uses[node.in[1]] == 1) {
            load.op = Op::load_or;
            load.in.push_back(node.in[2]);
            node.op = Op::copy;
            node.in = {node.in[1]};
        }
    }
}

} // namespace kernlet::compiler::flat
