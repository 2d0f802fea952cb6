#include "platform/macos/vulkan_files.hpp"

#include "platform/process.hpp"
#include "platform/system.hpp"

#include <algorithm>
#include <charconv>
#include <map>

namespace kernlet::platform {

namespace fs = std::filesystem;

namespace {

/// The SDK's installer makes a folder such as 1.4.321.0 for each version.
std::vector<fs::path> sdk_folders(const fs::path& home) {
    std::multimap<std::vector<int>, fs::path, std::greater<>> newest_first;
    std::error_code missing;
    for (const auto& sdk : fs::directory_iterator(home / "VulkanSDK", missing)) {
        const std::string name = sdk.path().filename();
        std::vector<int> version;
        for (const char *at = name.data(), *end = at + name.size(); at < end; ++at) {
            at = std::from_chars(at, end, version.emplace_back()).ptr;
        }
        newest_first.emplace(version, sdk.path() / "macOS/lib");
    }
    std::vector<fs::path> folders;
    folders.reserve(newest_first.size());
    for (const auto& [version, folder] : newest_first) {
        folders.push_back(folder);
    }
    return folders;
}

std::vector<fs::path> library_folders(const fs::path& root, const fs::path& own) {
    std::vector<fs::path> folders = system::folders_in("DYLD_LIBRARY_PATH");
    folders.push_back(fs::path(variable("VULKAN_SDK")) / "lib");
    // In lib/python3.12/site-packages/kernlet of a conda environment, even one that is not active.
    folders.push_back(own.parent_path().parent_path().parent_path());
    for (const char* prefix : {"CONDA_PREFIX", "HOMEBREW_PREFIX"}) {
        folders.push_back(fs::path(variable(prefix)) / "lib");
    }
    for (const char* prefix : {"opt/homebrew", "usr/local", "opt/local"}) {
        folders.push_back(root / prefix / "lib");
    }
    const std::vector<fs::path> sdks = sdk_folders(variable("HOME"));
    folders.insert(folders.end(), sdks.begin(), sdks.end());
    // Never from the working folder, where anyone's file may lie.
    std::erase_if(folders, [](const fs::path& folder) { return folder.is_relative(); });
    return folders;
}

} // namespace

std::vector<fs::path> find_vulkan_files(const fs::path& root, const fs::path& own) {
    // MoltenVK works alone, and the loader only if it finds a driver. But these speak to the
    // loader.
    std::vector names{"libMoltenVK.dylib", "libvulkan.1.dylib"};
    if (!(variable("VK_DRIVER_FILES") + variable("VK_ICD_FILENAMES") +
          variable("VK_INSTANCE_LAYERS"))
             .empty()) {
        std::swap(names[0], names[1]);
    }
    const std::vector<fs::path> folders = library_folders(root, own);
    std::vector<fs::path> files;
    for (const char* name : names) {
        for (const fs::path& folder : folders) {
            std::error_code missing;
            if (fs::is_regular_file(folder / name, missing)) {
                files.push_back(folder / name);
            }
        }
    }
    return files;
}

} // namespace kernlet::platform
