#pragma once

#include <kernlet/shape.hpp>

namespace kernlet {

/// Such as the threads of a group.
constexpr std::uint64_t volume(const Extent& size) { return size[0] * size[1] * size[2]; }

} // namespace kernlet
