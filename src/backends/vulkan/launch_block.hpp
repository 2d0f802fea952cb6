#pragma once

#include "backends/vulkan/spirv_bindings.hpp"

#include <array>

namespace kernlet::backend::vulkan {

/// The start of a hidden uniform that tells a kernel what the driver cannot. One word for each
/// binding follows: its exact size in bytes.
struct LaunchBlock {
    /// Added to the driver's group id.
    std::array<std::uint32_t, 3> base{};
    /// If not 0, the number of groups. The driver's grid then only numbers them, `fold_width` a row
    /// and `fold_width` rows a layer.
    std::uint32_t folded = 0;
    /// The groups that the user asked for.
    std::array<std::uint32_t, 3> groups{};
    /// For an indirect launch, where in their binding the counts start, in words.
    std::uint32_t first_count = 0;
    /// For an indirect launch, the grid that the driver gets.
    std::array<std::uint32_t, 4> dispatch{};
    /// The last position on each axis that the caller asked for.
    std::array<std::uint32_t, 4> last_wanted{~0U, ~0U, ~0U};
};

/// Below the 65,535 groups an axis that every driver allows.
constexpr std::uint32_t fold_width = 32768;

/// The size of the whole uniform, in words.
constexpr std::size_t launch_block_words(std::size_t bindings) {
    return sizeof(LaunchBlock) / sizeof(std::uint32_t) + (bindings + 3) / 4 * 4;
}

/// Makes the module take its array lengths, ids and group counts from a launch block, whose binding
/// number is `bindings`. Without `foldable` it ignores LaunchBlock::folded.
void use_launch_block(compiler::spirv::Module& module, const Positions& positions,
                      std::uint32_t bindings, const Extent& group_size, bool foldable);

} // namespace kernlet::backend::vulkan
