#include "platform/shared_library.hpp"

#include "platform/pages.hpp"

#include <fmt/format.h>

#include <atomic>
#include <cstring>
#include <future>
#include <thread>

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

namespace kernlet::platform {

using Paths = std::vector<std::filesystem::path>;

namespace {

std::filesystem::path locate_own_folder() {
    Dl_info info;
    link_map* object = nullptr;
    dladdr1(reinterpret_cast<void*>(&locate_own_folder), &info, reinterpret_cast<void**>(&object),
            RTLD_DL_LINKMAP);
    std::error_code error;
    const std::filesystem::path file = object && *object->l_name
                                           ? std::filesystem::absolute(object->l_name, error)
                                           : std::filesystem::read_symlink("/proc/self/exe", error);
    return file.parent_path();
}

// At load: the path may be relative to a working folder that changes later. Never destroyed, since
// a thread may still compile at exit.
const auto* const folder_at_load = new std::filesystem::path(locate_own_folder());

} // namespace

void* open_library(const std::filesystem::path& path) { return dlopen(path.c_str(), RTLD_LAZY); }

std::shared_ptr<void> load_library(std::string_view image, bool for_debugger) {
    // A process may have only about a thousand descriptors.
    static std::atomic<int> kept_files = 0;
    for_debugger = for_debugger && kept_files < 256;
    // A debugger opens the library by this path, at any later time. So it must not say "self", nor
    // lead to whatever has the descriptor next. Through a thread that has ended, it leads nowhere.
    std::promise<std::string> folder;
    std::promise<void> loaded;
    std::jthread witness([&] {
        std::error_code error;
        folder.set_value(std::filesystem::read_symlink(
            for_debugger ? "/proc/self" : "/proc/thread-self", error));
        loaded.get_future().wait();
    });
    // The loader hands back an open library of the same name, and numbers are reused. So each path
    // spells a serial number in components that lead nowhere.
    static std::atomic<std::uint64_t> serial = 1;
    std::string path = fmt::format("/proc/{}/fd/", folder.get_future().get());
    for (std::uint64_t bits = serial++; bits != 0; bits /= 2) {
        path += bits % 2 == 1 ? "./" : "/";
    }
    const int file = memfd_create("kernlet-kernel", MFD_CLOEXEC);
    const bool written =
        file >= 0 && write(file, image.data(), image.size()) == ssize_t(image.size());
    void* const library =
        written ? dlopen(fmt::format("{}{}", path, file).c_str(), RTLD_NOW) : nullptr;
    const std::string reason = library ? "" : written ? dlerror() : std::strerror(errno);
    loaded.set_value();
    if (!library || !for_debugger) {
        close(file);
    }
    if (!library) {
        blame_mapping_count();
        throw DeviceError(fmt::format("cpu: cannot load a compiled kernel: {}. It needs /proc, and "
                                      "a system that lets memfd files run.",
                                      reason));
    }
    kept_files += for_debugger ? 1 : 0;
    return {library, [file, for_debugger](void* handle) {
                dlclose(handle);
                if (for_debugger) {
                    close(file);
                    --kept_files;
                }
            }};
}

void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

std::string library_error() {
    const char* const reason = dlerror();
    return reason ? reason : "";
}

Paths loaded_libraries() {
    Paths paths;
    dl_iterate_phdr(
        [](dl_phdr_info* library, std::size_t, void* found) {
            static_cast<Paths*>(found)->emplace_back(library->dlpi_name);
            return 0;
        },
        &paths);
    return paths;
}

Paths c_libraries() {
    Paths paths = loaded_libraries();
    std::erase_if(paths, [](const std::filesystem::path& path) {
        const std::string name = path.filename();
        // The loader itself has the function that finds a thread's variables.
        return !(name.starts_with("libc.so") || name.starts_with("libm.so") ||
                 name.starts_with("libgcc_s.so") || name.starts_with("ld-linux"));
    });
    return paths;
}

const std::filesystem::path& own_folder() { return *folder_at_load; }

std::filesystem::path program_path() {
    const auto* const program = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
    return program ? program : "";
}

} // namespace kernlet::platform
