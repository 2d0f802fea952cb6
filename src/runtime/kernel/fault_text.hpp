#pragma once

#include "core/execution.hpp"
#include "core/sites.hpp"

#include <kernlet/error.hpp>

namespace kernlet::runtime {

/// The error for a fault that the kernel `label` has reported, in terms of the user's source.
KernelError explain(execution::Fault fault, const std::string& label, const compiler::Sites& sites);

} // namespace kernlet::runtime
