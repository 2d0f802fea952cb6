#pragma once

#include <string_view>

namespace kernlet {

/// Reads such as 1.5, .5e-3 or 2E8, in any locale. Before macOS 26, from_chars takes no double, and
/// on Windows a stream reads zero in some processes.
double read_decimal(std::string_view text);

} // namespace kernlet
