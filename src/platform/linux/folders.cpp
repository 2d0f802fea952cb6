#include "platform/files.hpp"
#include "platform/process.hpp"
#include "platform/system.hpp"

namespace kernlet::platform {

std::filesystem::path usual_cache_folder() {
    if (const std::filesystem::path caches = variable("XDG_CACHE_HOME"); !caches.empty()) {
        return caches / "kernlet";
    }
    const std::filesystem::path home = variable("HOME");
    return home.empty() ? home : home / ".cache/kernlet";
}

std::vector<std::filesystem::path> system::temporary_places() { return {"/tmp", "/dev/shm"}; }

} // namespace kernlet::platform
