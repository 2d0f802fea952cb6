#pragma once

#include "compiler/flat/code.hpp"

namespace kernlet::compiler::flat {

/// What a kernel does anywhere.
struct Facts {
    explicit Facts(const Code& code);

    bool barriers = false, subgroups = false, group_memory = false, images = false, loops = false;
    /// Whether it reads its place in the group, or the group's in the grid.
    bool group_ids = false;
    /// Whether it has fences or volatile accesses, by which threads read each other's writes.
    bool shares_buffers = false;
    /// Whether it both reads and writes a group variable between two barriers. On a GPU, the lanes
    /// of a subgroup then see each other's steps in order.
    bool may_need_lockstep = false;
    std::uint64_t thread_memory = 0;
    std::size_t accesses = 0;
};

} // namespace kernlet::compiler::flat
