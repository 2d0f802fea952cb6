#include "platform/paths.hpp"

#include "platform/windows/api.hpp"

namespace kernlet::platform {

std::filesystem::path to_path(std::string_view text) {
    return std::filesystem::path(widen(text)).make_preferred();
}

std::string to_text(const std::filesystem::path& path) { return narrow(path.generic_wstring()); }

} // namespace kernlet::platform
