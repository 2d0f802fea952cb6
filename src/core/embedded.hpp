#pragma once

#include <string_view>

namespace kernlet {

/// A file that cmake/Embed.cmake put into the library. Both views end before a zero byte.
struct EmbeddedFile {
    std::string_view name;
    std::string_view text;
};

} // namespace kernlet
