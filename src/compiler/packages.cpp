#include "compiler/packages.hpp"

#include "platform/shared_library.hpp"

namespace kernlet::compiler {

std::vector<std::filesystem::path> package_folders() {
    const std::filesystem::path& own = platform::own_folder();
    std::vector<std::filesystem::path> folders{own};
    if (own.filename() == "kernlet") {
        folders.push_back(own.parent_path());
    }
    // Python may have several such folders. They show in the paths of its extensions.
    for (const std::filesystem::path& library : platform::loaded_libraries()) {
        for (std::filesystem::path folder = library; folder.has_relative_path();
             folder = folder.parent_path()) {
            if (folder.filename() == "site-packages" || folder.filename() == "dist-packages") {
                folders.push_back(folder);
            }
        }
    }
    return folders;
}

} // namespace kernlet::compiler
