#pragma once

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace kernlet::platform {

/// Null if it cannot be opened; `library_error` then says why. A bare name is looked for where the
/// system keeps libraries.
void* open_library(const std::filesystem::path& path);
/// Null if the library lacks it.
void* find_symbol(void* library, const char* name);
/// Why the calling thread's last call of the above gave null.
std::string library_error();

/// Sets `function` to the symbol `name`, or throws DeviceError.
template <class Function> void load_symbol(void* library, const char* name, Function*& function) {
    function = reinterpret_cast<Function*>(find_symbol(library, name));
    if (!function) {
        throw DeviceError(
            fmt::format("{}. Install a newer version of that library.", library_error()));
    }
}

/// Whether a file is a shared library of this name, in any version.
bool is_library(const std::filesystem::path& file, std::string_view name);

std::vector<std::filesystem::path> loaded_libraries();
/// The folder of the library, or the program, that holds this code.
const std::filesystem::path& own_folder();

} // namespace kernlet::platform
