#pragma once

#include "runtime/memory/storage.hpp"

#include <cstddef>
#include <memory>
#include <span>

/// Moves bytes between the host and a device in queue order. None of it is recorded in a graph.
namespace kernlet::runtime {

/// `bytes` may be reused when it returns.
void upload(Storage& storage, std::size_t offset, std::span<const std::byte> bytes);
/// Waits for the bytes.
void download(Storage& storage, std::size_t offset, std::span<std::byte> bytes);

/// New device memory that holds `bytes`, or `size` zeros.
std::shared_ptr<Storage> uploaded(const std::shared_ptr<DeviceState>& device,
                                  std::span<const std::byte> bytes);
std::shared_ptr<Storage> zeroed(const std::shared_ptr<DeviceState>& device, std::size_t size);

} // namespace kernlet::runtime
