#pragma once

#include <filesystem>

namespace kernlet::backend::cuda {

/// The file of an NVRTC whose code suits this driver (as Api::version) and GPU (as
/// Context::capability). Loads nothing. With none, throws a DeviceError that says what to install.
std::filesystem::path find_nvrtc(int driver_version, int capability);

} // namespace kernlet::backend::cuda
