#pragma once

#include "backends/resources.hpp"

#include <kernlet/limits.hpp>
#include <kernlet/texture.hpp>

namespace kernlet::runtime {

/// How many lengths a shape has before its channels.
std::size_t axes_of(TextureDimension dimension);

/// Fills in what the options leave out, and checks them. Throws ArgumentError.
backend::TextureLayout texture_layout(const TextureOptions& options, const Limits& limits);

} // namespace kernlet::runtime
