#pragma once

#include "backends/common/linear_texture.hpp"
#include "backends/cuda/context.hpp"
#include "backends/resources.hpp"

#include <span>

namespace kernlet::backend::cuda {

// As in Backend.
std::unique_ptr<Memory> allocate(const Context& context, std::uint64_t size, MemoryKind kind);
std::unique_ptr<Memory> import_host(const Context& context, std::span<std::byte> bytes);

MemcpyNode node_for(const BoxCopy& box);

} // namespace kernlet::backend::cuda
