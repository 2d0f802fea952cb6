#pragma once

#include <filesystem>
#include <span>
#include <vector>

namespace kernlet::backend::cuda {

/// The files of each NVRTC that may suit this driver (as Api::version) and GPU (as
/// Context::capability), best first. Loads nothing. With none, throws a DeviceError that says what
/// to install.
std::vector<std::filesystem::path> find_nvrtc(int driver_version, int capability);

/// The best of NVRTC's `targets` whose cubin, or whose PTX, runs on this GPU. 0 if there is none.
int cubin_target(std::span<const int> targets, int capability);
int ptx_target(std::span<const int> targets, int capability);

} // namespace kernlet::backend::cuda
