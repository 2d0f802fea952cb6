#pragma once

#include "bindings.hpp"

/// DLPack's capsules. `kernlet._dlpack` decides what is shared, and orders the work around it.
namespace kernlet::python::dlpack {

/// Where memory lies, as `__dlpack_device__` says it.
struct Place {
    enum Kind : std::int32_t { host = 1, cuda = 2, cuda_host = 3, cuda_managed = 13 };

    Kind kind = host;
    std::int32_t index = 0;
};

/// The place of a device's own tensors.
Place place_of(const Device& device);
/// Shared buffers are on the host, whatever their device.
Place place_of(const Buffer& buffer);

/// A capsule that keeps `buffer` alive until its consumer lets go.
nb::object to_capsule(const Buffer& buffer, bool versioned, bool copied);

/// Consumes a capsule whose tensor is in the device's place. Gives a buffer over it, or None if it
/// is not C-contiguous, and whether it is read-only. Without `hold`, the caller keeps the memory
/// valid for the buffer's work.
nb::tuple from_capsule(const Device& device, nb::handle capsule, bool hold);

} // namespace kernlet::python::dlpack
