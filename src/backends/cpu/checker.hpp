#pragma once

#include "core/execution.hpp"
#include "core/sites.hpp"

#include <functional>

namespace kernlet::backend::cpu {

/// Calls `run` with a checker for one launch, whose groups it must run in order on this thread.
/// The first fault goes to the launch's record.
void with_checker(const execution::Grid& grid, const compiler::Checks& checks,
                  const std::function<void(execution::Checker&)>& run);

} // namespace kernlet::backend::cpu
