#pragma once

#include "backends/backend.hpp"

namespace kernlet::backend::cpu {

/// The two functions of a Driver. There is one adapter if there is a C++ compiler.
std::vector<Adapter> adapters();
std::unique_ptr<Backend> open(std::size_t index);

} // namespace kernlet::backend::cpu
