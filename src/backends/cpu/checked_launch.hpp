#pragma once

#include "backends/common/native.hpp"
#include "backends/cpu/checker.hpp"
#include "backends/cpu/thread_pool.hpp"

namespace kernlet::backend::cpu {

/// A kernel that makes checks.
struct CheckedKernel {
    /// Runs one group.
    using Run = std::function<void(const execution::Grid& block, std::uint8_t* memory,
                                   std::uint64_t group, Checker& checker)>;

    /// Runs the groups, on all threads where that finds the same faults. The launch's record gets
    /// the fault of the lowest group.
    void launch(const execution::Grid& block, std::uint64_t groups, Worker& leader,
                ThreadPool& pool, const Run& run) const;

    std::shared_ptr<const compiler::Sites> sites;
    std::size_t block_size = 0, group_memory = 0;
    /// Where the block has the slot of the kernel's own binding for its record; 0 for none.
    std::size_t fault_slot = 0;
};

} // namespace kernlet::backend::cpu
