#include "backends/cpu/checked_launch.hpp"

#include <cstring>
#include <map>

namespace kernlet::backend::cpu {
namespace {

/// A host thread's copy of a launch, which has a record of its own.
struct OwnLaunch {
    OwnLaunch(const CheckedKernel& kernel, const execution::Grid& block, Shadow& shadow)
        : grid(
              *static_cast<execution::Grid*>(std::memcpy(bytes.data(), &block, kernel.block_size))),
          fault{.sender = block.fault->sender}, checker(*kernel.sites, grid, shadow) {
        grid.fault = &fault;
        if (kernel.fault_slot != 0) {
            reinterpret_cast<execution::Buffer&>(bytes[kernel.fault_slot]).data = &fault;
        }
    }

    alignas(execution::Grid) std::array<std::byte, NativePipeline::max_block_size> bytes{};
    execution::Grid& grid;
    execution::Fault fault;
    Checker checker;
};

} // namespace

void CheckedKernel::launch(const execution::Grid& block, std::uint64_t groups, Worker& leader,
                           ThreadPool& pool, const Run& run) const {
    Shadow shadow;
    std::mutex mutex;
    std::map<const Worker*, OwnLaunch> copies;
    execution::Fault first{};
    std::uint64_t faulty = groups;
    const auto run_some = [&](Worker& worker, std::uint64_t begin, std::uint64_t end) {
        std::unique_lock lock(mutex);
        OwnLaunch& own = copies.try_emplace(&worker, *this, block, shadow).first->second;
        lock.unlock();
        std::uint8_t* const memory = worker.scratch(group_memory);
        for (std::uint64_t group = begin; group < end; ++group) {
            // The kernel's notes of what it has written lie there too.
            if (group_memory != 0 && sites->checks.follows_values()) {
                std::memset(memory, 0, group_memory);
            }
            own.checker.begin_group(group);
            run(own.grid, memory, group, own.checker);
            own.checker.end_group();
            if (own.fault.kind != execution::FaultKind::none) {
                const std::lock_guard held(mutex);
                first = group < faulty ? own.fault : first;
                faulty = std::min(faulty, group);
                own.fault = {.sender = first.sender};
            }
        }
    };
    // A small launch runs in order, so that its message is the same each time.
    const auto [x, y, z] = block.group_size;
    const bool is_shared = pool.threads() > 1 && !sites->prints && !sites->hands_on;
    const std::uint64_t alone =
        is_shared ? std::min<std::uint64_t>(groups, std::max(2U, 1024 / (x * y * z))) : groups;
    run_some(leader, 0, alone);
    if (alone < groups) {
        pool.share(leader, alone, groups, run_some);
    }

    if (faulty < groups && block.fault->kind == execution::FaultKind::none) {
        *block.fault = first;
    }
}

} // namespace kernlet::backend::cpu
