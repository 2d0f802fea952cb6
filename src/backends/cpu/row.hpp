#pragma once

#include "core/execution.hpp"
#include "core/sites.hpp"

#include <array>

/// How the back end runs a kernel that was compiled from LLVM IR.
namespace kernlet::backend::cpu {

/// Passes what such a kernel says of its threads on to the checker.
class Watcher {
  public:
    Watcher(const compiler::Sites& sites, execution::Checker& checker, std::uint32_t group_threads)
        : sites_(sites), checker_(checker), group_threads_(group_threads) {}

    void begin_group(execution::Index3 group) { checker_.begin_group(group); }

  private:
    static void hear(Watcher* self, std::uint32_t event, std::uint32_t thread, std::uint64_t value,
                     std::uint8_t* start, std::uint64_t offset);
    void arrive(std::uint32_t thread, std::uint32_t site, std::uint32_t active);

    /// The kernel calls whatever stands first here.
    [[maybe_unused]] const decltype(&hear) entry_ = hear;
    const compiler::Sites& sites_;
    execution::Checker& checker_;
    const std::uint32_t group_threads_;
    /// For each thread, whether the last thing that it did was a `return` before a function's end.
    std::array<bool, 1024> returned_{};
    std::array<std::uint32_t, 1024> tickets_{};
};

/// The function `kernlet_row`. It runs from x = `first` up to `end`, which count threads if
/// Program::runs_rows and else groups. `memory` has Program::group_memory bytes, aligned to 64.
using Row = void(const execution::Grid* launch, std::uint8_t* memory, Watcher* watcher,
                 std::uint64_t first, std::uint64_t end, std::uint32_t y, std::uint32_t z);

/// Runs a share's groups. With a `watcher`, the kernel runs no rows of threads.
void run_rows(Row* row, bool of_threads, const execution::Share& share, std::uint8_t* memory,
              Watcher* watcher);

} // namespace kernlet::backend::cpu
