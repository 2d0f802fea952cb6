#pragma once

#include "runtime/kernel/kernel_state.hpp"

namespace kernlet::runtime {

/// Notes in `form` what an MSL kernel's code depends on of its arguments, which are in the order of
/// its bindings. It takes a wrong argument for a right one: the launch's checks come afterwards.
void describe_arguments(const KernelState& kernel, std::span<const Argument* const> arguments,
                        compiler::Form& form);

} // namespace kernlet::runtime
