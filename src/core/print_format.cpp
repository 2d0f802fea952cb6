#include "core/print_format.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <filesystem>
#include <utility>

namespace kernlet::compiler {
namespace {

using Conversion = PrintFormat::Conversion;

/// They bound the length of a record, and that of a line.
constexpr std::size_t max_arguments = 64, max_digits = 3;

/// Removes up to `most` of these characters from the front of `text`, and returns them.
std::string_view take(std::string_view& text, std::string_view characters, std::size_t most) {
    const std::string_view taken =
        text.substr(0, std::min(text.find_first_not_of(characters), most));
    text.remove_prefix(taken.size());
    return taken;
}

/// Removes C's length modifier, or the `hl` of OpenCL's vectors, from the front of `text`.
std::string_view take_modifier(std::string_view& text) {
    for (const std::string_view modifier : {"hh", "hl", "h", "ll", "l", "j", "z", "t", "L"}) {
        if (text.starts_with(modifier)) {
            text.remove_prefix(modifier.size());
            return modifier;
        }
    }
    return "";
}

/// Reads what follows a `%`.
Conversion take_conversion(std::string_view& text) {
    constexpr std::string_view digits = "0123456789";
    const std::string_view whole = text;
    Conversion conversion;
    take(text, "-+ #0", 5);
    take(text, digits, max_digits);
    if (!take(text, ".", 1).empty()) {
        take(text, digits, max_digits);
    }
    conversion.style = whole.substr(0, whole.size() - text.size());
    if (text.size() > 1 && text[0] == 'v' && text[1] >= '2' && text[1] <= '4') {
        conversion.lanes = text[1] - '0';
        text.remove_prefix(2);
    }
    // The argument's type says how wide it is, so a modifier can only narrow it.
    const std::string_view modifier = take_modifier(text);
    conversion.kept_bits = modifier == "hh" ? 8 : modifier == "h" ? 16 : modifier == "hl" ? 32 : 64;
    const std::string_view letter =
        take(text, conversion.lanes > 1 ? "diuoxXaAeEfFgG" : "diuoxXaAeEfFgGcs", 1);
    const std::size_t length = whole.size() - text.size() + (letter.empty() ? 1 : 0);
    conversion.spelling = fmt::format("%{}", whole.substr(0, length));
    if (letter.empty()) {
        std::ranges::replace_if(
            conversion.spelling, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
        throw CompileError(fmt::format("'{}' in the format is no conversion. Write one such as %d, "
                                       "%u, %x, %8.3f, %e or %v3f, or %% for a percent sign.",
                                       conversion.spelling));
    }
    conversion.letter = letter[0];
    conversion.unicode = letter == "c" && modifier == "l";
    return conversion;
}

/// C's printf sees only a style that `take_conversion` has checked, and a value of its type.
template <class Value>
std::string printed(const Conversion& conversion, std::string_view length, Value value) {
    const std::string format = ('%' + conversion.style).append(length) + conversion.letter;
    std::string text(std::max(std::snprintf(nullptr, 0, format.c_str(), value), 0), '\0');
    std::snprintf(text.data(), text.size() + 1, format.c_str(), value);
    return text;
}

/// What is no character becomes U+FFFD.
std::string as_utf8(std::uint64_t point) {
    point = point > 0x10FFFF || point >> 11 == 0x1B ? 0xFFFD : point;
    const auto text = std::filesystem::path(std::u32string(1, char32_t(point))).u8string();
    return {text.begin(), text.end()};
}

std::string printed_number(const Conversion& conversion, std::uint64_t bits) {
    const bool wide = conversion.wide;
    if (conversion.takes_float()) {
        return printed(conversion, "",
                       wide ? std::bit_cast<double>(bits)
                            : std::bit_cast<float>(std::uint32_t(bits)));
    }
    if (conversion.unicode) {
        return printed({.style = conversion.style, .letter = 's'}, "", as_utf8(bits).c_str());
    }
    if (conversion.letter == 'c') {
        return printed(conversion, "", int(bits & 0xFF));
    }
    const std::uint32_t spare = 64 - std::min(conversion.kept_bits, wide ? 64U : 32U);
    return conversion.is_signed()
               ? printed(conversion, "ll", static_cast<long long>(bits << spare) >> spare)
               : printed(conversion, "ll", static_cast<unsigned long long>(bits << spare >> spare));
}

} // namespace

std::string Conversion::wants() const {
    if (letter == 's') {
        return "a string literal";
    }
    if (lanes > 1) {
        return fmt::format("a vector of {}{}", lanes, takes_float() ? " floats" : " integers");
    }
    return takes_float() ? "a float" : "an integer";
}

PrintFormat::PrintFormat(std::string_view text, std::size_t arguments) {
    text.remove_suffix(text.ends_with('\n') ? 1 : 0);
    while (!text.empty()) {
        const bool doubled = text.starts_with("%%");
        const char first = text[0];
        text.remove_prefix(doubled ? 2 : 1);
        if (first != '%' || doubled) {
            rest += first;
        } else {
            conversions.push_back(take_conversion(text));
            conversions.back().before = std::exchange(rest, {});
        }
    }
    if (conversions.size() != arguments) {
        throw CompileError(fmt::format("the format takes {}{}, but the call gives {}",
                                       conversions.size(),
                                       conversions.size() == 1 ? " value" : " values", arguments));
    }
    if (arguments > max_arguments) {
        throw CompileError(fmt::format("one call can print up to {} values", max_arguments));
    }
}

std::uint32_t PrintFormat::words() const {
    std::uint32_t count = 0;
    for (const Conversion& conversion : conversions) {
        count += conversion.words();
    }
    return count;
}

std::string PrintFormat::line(std::span<const std::uint32_t> values) const {
    std::string text;
    for (const Conversion& conversion : conversions) {
        text += conversion.before;
        if (conversion.letter == 's') {
            text += printed(conversion, "", conversion.string.c_str());
            continue;
        }
        for (std::uint32_t lane = 0; lane < conversion.lanes; ++lane) {
            const std::uint64_t high = conversion.wide ? values[1] : 0;
            text += lane > 0 ? ", " : "";
            text += printed_number(conversion, high << 32 | values[0]);
            values = values.subspan(conversion.wide ? 2 : 1);
        }
    }
    return text + rest;
}

} // namespace kernlet::compiler
