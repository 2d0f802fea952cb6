#pragma once

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

namespace kernlet::platform {

/// Null if it cannot be opened; `library_error` then says why.
void* open_library(const std::filesystem::path& path);
/// Loads a shared object from memory, so that no folder need allow execution. Throws DeviceError.
/// With `for_debugger` its file stays open, so that one that attaches later can read it too.
std::shared_ptr<void> load_library(std::string_view image, bool for_debugger);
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

std::vector<std::filesystem::path> loaded_libraries();
/// The files that give this process C's functions, and those that a compiler calls on its own.
std::vector<std::filesystem::path> c_libraries();
/// The folder of the library, or the program, that holds this code.
const std::filesystem::path& own_folder();
/// The path by which this program was started: still inside a virtual environment, if it was.
std::filesystem::path program_path();

} // namespace kernlet::platform
