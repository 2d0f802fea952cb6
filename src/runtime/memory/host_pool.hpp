#pragma once

#include <cstddef>
#include <memory>

/// Ordinary host memory for downloads, recycled because faulting in fresh pages is slower than the
/// transfer itself. It belongs to no device, so it outlives them and survives a fork.
namespace kernlet::runtime::host_pool {

std::shared_ptr<std::byte> allocate(std::size_t size);
/// Frees what is cached.
void trim();

} // namespace kernlet::runtime::host_pool
