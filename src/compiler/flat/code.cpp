#include "compiler/flat/code.hpp"

namespace kernlet::shader::flat {

Loops::Loops(const Code& code)
    : latch(code.blocks.size(), no_block), innermost(latch), outer(latch) {
    for (BlockId block = 0; block < code.blocks.size(); ++block) {
        for (const Edge& edge : code.blocks[block].edges) {
            if (edge.to <= block) {
                latch[edge.to] = block;
            }
        }
    }
    BlockId open = no_block;
    for (BlockId block = 0; block < code.blocks.size(); ++block) {
        while (open != no_block && latch[open] < block) {
            open = outer[open];
        }
        if (latch[block] != no_block) {
            outer[block] = open;
            open = block;
        }
        innermost[block] = open;
    }
}

} // namespace kernlet::shader::flat
