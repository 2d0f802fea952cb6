#pragma once

#include "core/embedded.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace kernlet {

std::span<const EmbeddedFile> metal_library();

/// The text of one of this folder's headers, for a kernel's translation unit.
inline std::string paste(std::string_view name) {
    return fmt::format("#line 1 \"kernlet/{}\"\n{}", name,
                       std::ranges::find(metal_library(), name, &EmbeddedFile::name)->text);
}

} // namespace kernlet
