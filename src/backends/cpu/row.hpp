#pragma once

#include "backends/cpu/linking.hpp"
#include "core/execution.hpp"

#include <cstdint>

/// How the back end runs a kernel that was compiled from LLVM IR.
namespace kernlet::backend::cpu {

class Checker;

/// The function `kernlet_row`. It runs from x = `first` up to `end`, which count threads if
/// Program::runs_rows and else groups. `memory` has Program::group_memory bytes, aligned to 64.
using Row = void KERNLET_KERNEL_ABI(const execution::Grid* launch, std::uint8_t* memory,
                                    Checker* checker, std::uint64_t first, std::uint64_t end,
                                    std::uint32_t y, std::uint32_t z);

/// Runs a share's groups.
void run_rows(Row* row, bool of_threads, const execution::Share& share, std::uint8_t* memory,
              Checker* checker);

} // namespace kernlet::backend::cpu
