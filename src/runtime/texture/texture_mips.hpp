#pragma once

#include "backends/resources.hpp"

#include <cstddef>
#include <span>
#include <vector>

namespace kernlet::runtime {

/// Makes `level` from the one before it. Each texel is the mean of the area that it covers there.
std::vector<std::byte> average_level(const backend::TextureLayout& layout, std::uint32_t level,
                                     std::span<const std::byte> larger);

} // namespace kernlet::runtime
