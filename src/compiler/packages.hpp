#pragma once

#include <filesystem>
#include <vector>

namespace kernlet::compiler {

/// Where the Python packages that bring kernlet's tools may be, best first.
std::vector<std::filesystem::path> package_folders();

} // namespace kernlet::compiler
