#include "platform/process.hpp"

#include "platform/system.hpp"

namespace kernlet::platform {

std::filesystem::path find_program(const std::filesystem::path& name) {
    for (const std::filesystem::path& folder : name.has_parent_path()
                                                   ? std::vector<std::filesystem::path>(1)
                                                   : system::folders_in("PATH")) {
        if (const std::filesystem::path file = system::as_program(folder / name); !file.empty()) {
            return std::filesystem::absolute(file);
        }
    }
    return {};
}

} // namespace kernlet::platform
