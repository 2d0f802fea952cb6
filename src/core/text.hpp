#pragma once

#include <sstream>
#include <string>
#include <string_view>

namespace kernlet {

/// Streams its arguments into one string. Out of line, to keep error paths out of hot code.
template <class... Parts> [[gnu::noinline]] std::string concat(const Parts&... parts) {
    std::ostringstream out;
    (out << ... << parts);
    return out.str();
}

/// The items of a range, with `separator` between them.
template <class Range> std::string join(const Range& items, std::string_view separator = ", ") {
    std::ostringstream out;
    std::string_view gap;
    for (const auto& item : items) {
        out << gap << item;
        gap = separator;
    }
    return out.str();
}

} // namespace kernlet
