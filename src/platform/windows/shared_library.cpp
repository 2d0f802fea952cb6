#include "platform/shared_library.hpp"

#include "platform/paths.hpp"
#include "platform/system.hpp"
#include "platform/windows/api.hpp"

#include <psapi.h>

namespace kernlet::platform {

namespace fs = std::filesystem;

namespace {

thread_local std::string library_failure;

fs::path file_of(HMODULE library) {
    return text_from(
        [&](wchar_t* text, DWORD size) { return GetModuleFileNameW(library, text, size); });
}

} // namespace

void* open_library(const fs::path& path) {
    // Never from the working folder, where anyone's file may lie.
    const auto open = [](const fs::path& file) {
        return LoadLibraryExW(fs::absolute(file).c_str(), nullptr,
                              LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
    };
    HMODULE library = path.has_parent_path()
                          ? open(path)
                          : LoadLibraryExW(path.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    if (library) {
        return library;
    }
    const std::string reason = last_error();
    library_failure = fmt::format("{}: {}", to_text(path), reason);
    for (const fs::path& folder : system::folders_in("PATH")) {
        if (!library && !path.has_parent_path() && folder.is_absolute()) {
            library = open(folder / path);
        }
    }
    return library;
}

void* find_symbol(void* library, const char* name) {
    const FARPROC symbol = GetProcAddress(HMODULE(library), name);
    if (!symbol) {
        library_failure = fmt::format("{} lacks {}", to_text(file_of(HMODULE(library))), name);
    }
    return reinterpret_cast<void*>(symbol);
}

std::string library_error() { return library_failure; }

bool is_library(const fs::path& file, std::string_view name) {
    return to_text(file.filename()) == fmt::format("{}.dll", name);
}

std::vector<fs::path> loaded_libraries() {
    std::vector<HMODULE> libraries;
    DWORD size = 0;
    do {
        libraries.resize(size / sizeof(HMODULE));
    } while (EnumProcessModules(GetCurrentProcess(), libraries.data(), size, &size) &&
             size > libraries.size() * sizeof(HMODULE));
    std::vector<fs::path> paths;
    paths.reserve(libraries.size());
    for (const HMODULE library : libraries) {
        paths.push_back(file_of(library));
    }
    return paths;
}

fs::path system::own_file() {
    HMODULE own = nullptr;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS |
                           GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                       reinterpret_cast<const wchar_t*>(&own_file), &own);
    return file_of(own);
}

} // namespace kernlet::platform
