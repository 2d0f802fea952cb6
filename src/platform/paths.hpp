#pragma once

#include <filesystem>
#include <string>
#include <string_view>

/// kernlet holds a path's text as UTF-8, with `/` between its parts, so that it means the same in a
/// pickle on another system. On Windows, std::filesystem's own conversions take another encoding.
namespace kernlet::platform {

std::filesystem::path to_path(std::string_view text);
std::string to_text(const std::filesystem::path& path);

} // namespace kernlet::platform
