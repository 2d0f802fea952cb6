#pragma once

#include "backends/backend.hpp"

namespace kernlet::backend::cuda {

/// The two functions of a Driver. Adapters are in the order of CUDA's own numbers.
std::vector<Adapter> adapters();
std::unique_ptr<Backend> open(std::size_t index);

} // namespace kernlet::backend::cuda
