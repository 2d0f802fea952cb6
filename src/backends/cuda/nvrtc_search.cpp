#include "backends/cuda/nvrtc_search.hpp"

#include "platform/shared_library.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>
#include <vector>

namespace kernlet::backend::cuda {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

Paths children_of(const fs::path& folder) {
    std::error_code missing;
    return {fs::directory_iterator(folder, missing), fs::directory_iterator()};
}

Paths listed_in(const char* variable) {
    const char* const value = std::getenv(variable);
    std::istringstream list(value ? value : "");
    Paths paths;
    for (std::string path; std::getline(list, path, ':');) {
        if (!path.empty()) {
            paths.emplace_back(path);
        }
    }
    return paths;
}

/// Where NVRTC may be, best first.
Paths folders_to_search() {
    Paths folders, packages;
    const auto add = [](Paths& paths, const fs::path& path) {
        if (std::ranges::find(paths, path) == paths.end()) {
            paths.push_back(path);
        }
    };
    // Python's package folders show in the paths of its extensions: kernlet's own, and NumPy's.
    for (const fs::path& library : platform::loaded_libraries()) {
        const std::string name = library.filename();
        if (name.starts_with("libnvrtc.so")) {
            add(folders, library.parent_path());
        } else if (name.starts_with("libkernlet")) {
            add(packages, library.parent_path().parent_path());
        }
        for (fs::path folder = library; folder.has_relative_path(); folder = folder.parent_path()) {
            if (folder.filename() == "site-packages" || folder.filename() == "dist-packages") {
                add(packages, folder);
            }
        }
    }
    const fs::path own_libraries = platform::program_path().parent_path() / "../lib";
    if (own_libraries.is_absolute()) {
        for (const fs::path& python : children_of(own_libraries)) {
            if (python.filename().string().starts_with("python3")) {
                add(packages, python / "site-packages");
            }
        }
    }
    for (const fs::path& folder : packages) {
        for (const fs::path& package : children_of(folder / "nvidia")) {
            add(folders, package / "lib");
        }
    }

    for (const fs::path& conda : listed_in("CONDA_PREFIX")) {
        add(folders, conda / "lib");
    }
    if (own_libraries.is_absolute()) {
        add(folders, own_libraries);
    }
    std::ranges::copy(listed_in("LD_LIBRARY_PATH"), std::back_inserter(folders));
    folders.insert(folders.end(), {"/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu",
                                   "/usr/lib64", "/usr/lib"});
    for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
        for (const fs::path& toolkit : listed_in(variable)) {
            folders.insert(folders.end(), {toolkit / "lib64", toolkit / "lib"});
        }
    }
    folders.insert(folders.end(), {"/usr/local/cuda/lib64", "/opt/cuda/lib64"});
    return folders;
}

/// Before 12.4, NVRTC cannot compile kernlet's library. Its companion's name has the minor version.
bool is_too_old(const fs::path& nvrtc) {
    return nvrtc.filename().string().starts_with("libnvrtc.so.12") &&
           std::ranges::any_of(std::array{0, 1, 2, 3}, [&](int minor) {
               std::error_code missing;
               return fs::exists(
                   nvrtc.parent_path() / fmt::format("libnvrtc-builtins.so.12.{}", minor), missing);
           });
}

/// The GPUs of Xavier, Orin and Thor, and their kin. They share cubins with no other.
bool is_tegra(int capability) {
    return std::ranges::count(std::array{72, 87, 88, 101, 110}, capability) != 0;
}

int newest_of(std::span<const int> targets, int capability, const auto& fits) {
    int newest = 0;
    for (const int target : targets) {
        if (target == capability || (target < capability && !is_tegra(target) && fits(target))) {
            newest = std::max(newest, target);
        }
    }
    return newest;
}

} // namespace

int cubin_target(std::span<const int> targets, int capability) {
    // A cubin also runs on later GPUs of the same generation.
    return newest_of(targets, capability, [&](int target) {
        return target / 10 == capability / 10 && !is_tegra(capability);
    });
}

int ptx_target(std::span<const int> targets, int capability) {
    return newest_of(targets, capability, [](int) { return true; });
}

Paths find_nvrtc(int driver_version, int capability) {
    // A driver runs the code of any NVRTC up to its own major version. NVRTC 13 dropped Volta.
    const int newest = capability < 75 ? 12 : driver_version / 1000;
    const Paths folders = folders_to_search();
    Paths found;
    for (int major = newest; major >= 12; --major) {
        for (const fs::path& folder : folders) {
            std::error_code missing;
            fs::path file = fs::canonical(folder / fmt::format("libnvrtc.so.{}", major), missing);
            if (!missing && !is_too_old(file) && std::ranges::count(found, file) == 0) {
                found.push_back(std::move(file));
            }
        }
    }
    if (!found.empty()) {
        return found;
    }
    const char* const package =
        newest > 12 ? "nvidia-cuda-nvrtc" : "--upgrade nvidia-cuda-nvrtc-cu12";
    throw DeviceError(fmt::format(
        "MSL on cuda needs NVIDIA's compiler library NVRTC, of a version from 12.4 to {}.x for "
        "this driver and GPU. Run pip install {}, or set CUDA_HOME to a CUDA toolkit.",
        newest, package));
}

} // namespace kernlet::backend::cuda
