#pragma once

#include "bindings.hpp"

#include <dlpack/dlpack.h>

/// DLPack's capsules. `kernlet._dlpack` decides what is shared, and orders the work around it.
namespace kernlet::python::dlpack {

/// Where a device's own tensors lie, as `__dlpack_device__` says it.
DLDevice place_of(const Device& device);
/// Shared buffers are on the host, whatever their device.
DLDevice place_of(const Buffer& buffer);

/// A capsule that keeps `buffer` alive until its consumer lets go.
nb::object to_capsule(const Buffer& buffer, bool versioned, bool copied);

/// Consumes a capsule whose tensor is in the device's place. Gives a buffer over it, or None if it
/// is not C-contiguous, and whether it is read-only. Without `hold`, the caller keeps the memory
/// valid for the buffer's work.
nb::tuple from_capsule(const Device& device, nb::handle capsule, bool hold);

} // namespace kernlet::python::dlpack
