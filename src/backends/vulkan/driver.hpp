#pragma once

#include "backends/backend.hpp"

namespace kernlet::backend::vulkan {

/// The two functions of this back end's Driver.
std::vector<Adapter> adapters();
std::unique_ptr<Backend> open(std::size_t index);

} // namespace kernlet::backend::vulkan
