#pragma once

#include "compiler/read/source/preprocess.hpp"

#include <filesystem>
#include <string>
#include <string_view>

namespace kernlet::compiler {

inline bool is_ascii(char c) { return static_cast<unsigned char>(c) < 128; }
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Whether `c` can be part of a name. Every byte outside ASCII can.
inline bool is_word(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' ||
           !is_ascii(c);
}

/// Removes white space and then a name or number from the front of `text`, and returns the latter.
std::string_view take_word(std::string_view& text);
/// Removes one line from the front of `text`, and returns it without its newline.
std::string_view take_line(std::string_view& text);
std::string_view trimmed(std::string_view text);
/// The length of the string or character literal at the front of `text`; 1 for a lone quote.
std::size_t literal_length(std::string_view text);
/// The line that holds the byte at `offset`, counted from 1.
std::uint32_t line_at(std::string_view text, std::size_t offset);
/// The same byte's place in its line, counted from 1.
std::uint32_t column_at(std::string_view text, std::size_t offset);
/// A line of `text`, counted from 1, without its newline.
std::string_view line_of(std::string_view text, std::uint32_t line);

/// A shader file's bytes. Throws CompileError if it cannot be read or is over the size limit.
std::string read_shader_file(const std::filesystem::path& file);

/// Throws for a file in an encoding that has zero bytes.
void require_text(std::string_view bytes, std::string_view file);

/// Without a byte-order mark, and with every line ended by "\n".
std::string normalized(std::string_view text);

/// Normalized text with its comments blanked and its continued lines joined. Whatever starts a
/// line keeps its line number.
std::string without_comments(const Preprocessed::File& file, Language language);

/// The error for a line of one of the user's files, counted from 1; 0 for the file as a whole.
/// A caret stands under `column`, a byte of that line counted from 1; 0 for none.
CompileError error_in(const Preprocessed::File& file, std::uint32_t line, std::string_view message,
                      std::uint32_t column = 0);

} // namespace kernlet::compiler
