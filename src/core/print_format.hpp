#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kernlet::compiler {

/// The format of one printing call. It stays on the host: a kernel sends only the values.
struct PrintFormat {
    struct Conversion {
        /// The text that comes before it.
        std::string before;
        /// As the user wrote it, for errors.
        std::string spelling;
        /// The flags, width and precision.
        std::string style;
        char letter = 'd';
        /// More than 1 for `%v3f`.
        std::uint32_t lanes = 1;
        /// The bits of an integer that its length modifier keeps, as 16 for `%hd`.
        std::uint32_t kept_bits = 64;
        /// For `%lc`, which takes a code point.
        bool unicode = false;
        /// Whether each number takes two words, the low one first. The caller sets it.
        bool wide = false;
        /// For `%s`, whose argument must be known when the kernel is compiled.
        std::string string;

        bool takes_float() const {
            return std::string_view("aAeEfFgG").find(letter) != before.npos;
        }
        bool is_signed() const { return letter == 'd' || letter == 'i'; }
        std::uint32_t words() const { return letter == 's' ? 0 : lanes * (wide ? 2 : 1); }
        /// Such as "a vector of 3 floats".
        std::string wants() const;
    };

    PrintFormat() = default;
    /// Throws a CompileError, with no place in it, unless `text` is a format for that many values.
    PrintFormat(std::string_view text, std::size_t arguments);

    /// The length of the values in a record.
    std::uint32_t words() const;
    std::string line(std::span<const std::uint32_t> values) const;

    std::vector<Conversion> conversions;
    /// The text after the last conversion, without a last newline.
    std::string rest;
};

} // namespace kernlet::compiler
