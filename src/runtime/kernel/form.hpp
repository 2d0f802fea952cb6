#pragma once

#include "runtime/kernel/kernel_state.hpp"

namespace kernlet::runtime {

/// A launch's arguments: one for each declared binding, and then one for each of `elements`.
struct Given {
    /// The declared binding that the argument in this slot is for.
    std::size_t position_of(std::size_t slot) const {
        const std::size_t first = arguments.size() - elements.size();
        return slot < first ? slot : elements[slot - first].array;
    }

    std::pmr::vector<const Argument*> arguments;
    std::vector<compiler::Element> elements{};
};

/// Adds the items of lists to `given`, and notes in `form` what the kernel's code depends on of
/// its arguments. It takes any other wrong argument for a right one: the launch's checks come
/// later.
void describe_arguments(const KernelState& kernel, Given& given, compiler::Form& form);

/// Such as "a buffer", for errors.
std::string describe(const Argument& argument);

} // namespace kernlet::runtime
