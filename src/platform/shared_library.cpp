#include "platform/shared_library.hpp"

#include "platform/pages.hpp"

#include <atomic>
#include <cstring>

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

namespace kernlet::platform {

using Paths = std::vector<std::filesystem::path>;

void* open_library(const std::filesystem::path& path) { return dlopen(path.c_str(), RTLD_LAZY); }

void* load_library(std::string_view image) {
    // The loader hands back an open library of the same name, and descriptors are reused. So each
    // path spells a serial number in components that lead nowhere.
    static std::atomic<std::uint64_t> serial = 1;
    std::string path = "/proc/self/fd/";
    for (std::uint64_t bits = serial++; bits != 0; bits /= 2) {
        path += bits % 2 == 1 ? "./" : "/";
    }
    const int file = memfd_create("kernlet-kernel", MFD_CLOEXEC);
    const bool written =
        file >= 0 && write(file, image.data(), image.size()) == ssize_t(image.size());
    void* const library = written ? dlopen(concat(path, file).c_str(), RTLD_NOW) : nullptr;
    const std::string reason = library ? "" : written ? dlerror() : std::strerror(errno);
    close(file);
    if (!library) {
        blame_mapping_count();
        throw DeviceError(concat("cpu: cannot load a compiled kernel: ", reason,
                                 ". It needs /proc, and a system that lets memfd files run."));
    }
    return library;
}

void close_library(void* library) { dlclose(library); }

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

std::filesystem::path program_path() {
    const auto* const program = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
    return program ? program : "";
}

} // namespace kernlet::platform
