#pragma once

#include <kernlet/error.hpp>

#include <memory>
#include <string>
#include <string_view>

#define NOMINMAX
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

/// Windows' own interface, and what each use of it needs.
namespace kernlet::platform {

/// From UTF-8 and back.
std::wstring widen(std::string_view text);
std::string narrow(std::wstring_view text);

/// What GetLastError() means, with no full stop.
std::string last_error();

/// Calls `get(buffer, size)` with more room until the text fits, and so returns less than `size`.
template <class Get> std::wstring text_from(const Get& get) {
    std::wstring text(MAX_PATH, L'\0');
    DWORD length = 0;
    while ((length = get(text.data(), DWORD(text.size()))) >= text.size()) {
        text.resize(2 * text.size());
    }
    return text.substr(0, length);
}

/// An owner that frees with this function.
template <auto Free> struct FreeWith {
    void operator()(void* object) const { Free(object); }
};
using Handle = std::unique_ptr<void, FreeWith<CloseHandle>>;
using LocalMemory = std::unique_ptr<void, FreeWith<LocalFree>>;

} // namespace kernlet::platform
