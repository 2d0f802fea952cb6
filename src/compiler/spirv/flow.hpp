#pragma once

#include "compiler/spirv/module.hpp"

namespace kernlet::compiler::spirv {

/// One block, from its label to its branch.
using Instructions = std::span<const Instruction>;

/// The OpLoopMerge or OpSelectionMerge of a block, or null.
const Instruction* merge_of(Instructions block);

bool has_loop(const Module& module);

/// A function's blocks and loops. It holds while the function stays as it is.
struct Flow {
    /// The blocks from `header` up to `end`, which is its merge block.
    struct Loop {
        std::size_t header = 0, end = 0;

        bool contains(std::size_t position) const { return position >= header && position < end; }
    };

    explicit Flow(const Function& function);

    /// The positions of the blocks that this one branches to.
    std::vector<std::size_t> targets_of(std::size_t position) const;

    /// In the order of the source: each construct's own before its merge block, a loop's continue
    /// construct last in that loop, and a default as late as it can be. Dead ones may be missing.
    std::vector<Instructions> blocks;
    /// By label.
    std::unordered_map<Id, std::size_t> positions;
    /// For each block, the positions of those that branch to it.
    std::vector<std::vector<std::size_t>> sources;
    std::deque<Loop> loops;
    /// For each block, the innermost loop that holds it, or null.
    std::vector<const Loop*> innermost;
};

} // namespace kernlet::compiler::spirv
