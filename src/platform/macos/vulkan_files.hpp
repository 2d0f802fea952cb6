#pragma once

#include <filesystem>
#include <vector>

namespace kernlet::platform {

/// The copies of MoltenVK and of Vulkan's loader under `root`, best first. `own` is kernlet's
/// folder. It calls nothing of macOS, so it is tested on any system.
std::vector<std::filesystem::path> find_vulkan_files(const std::filesystem::path& root,
                                                     const std::filesystem::path& own);

} // namespace kernlet::platform
