#include "platform/files.hpp"
#include "platform/process.hpp"
#include "platform/system.hpp"

namespace kernlet::platform {

std::filesystem::path usual_cache_folder() {
    const std::filesystem::path home = variable("HOME");
    return home.empty() ? home : home / "Library/Caches/kernlet";
}

std::vector<std::filesystem::path> system::temporary_places() { return {"/tmp"}; }

} // namespace kernlet::platform
