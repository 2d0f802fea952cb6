#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace kernlet::compiler::write {

template <class... Parts>
void append(std::string& text, fmt::format_string<Parts...> format, Parts&&... parts) {
    fmt::format_to(std::back_inserter(text), format, std::forward<Parts>(parts)...);
}

/// What `spell` makes of each item, between commas.
template <class Range, class Spell> std::string listed(const Range& items, Spell spell) {
    std::string text;
    for (const auto& item : items) {
        text += text.empty() ? "" : ", ";
        text += spell(item);
    }
    return text;
}

} // namespace kernlet::compiler::write
