#include "compiler/read/source/source_text.hpp"

#include "core/input_limits.hpp"
#include "platform/paths.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>
#include <utility>

namespace kernlet::compiler {
namespace {

constexpr std::string_view blanks = " \t\n\v\f";
constexpr auto npos = std::string_view::npos;

/// The length of the block comment at the front of `text`, or npos if it never ends.
std::size_t comment_length(std::string_view text, bool nests) {
    int depth = 1;
    for (std::size_t i = 2; i + 1 < text.size(); ++i) {
        if (text[i] == '*' && text[i + 1] == '/') {
            ++i;
            if (--depth == 0) {
                return i + 1;
            }
        } else if (nests && text[i] == '/' && text[i + 1] == '*') {
            ++i;
            ++depth;
        }
    }
    return npos;
}

bool continues_character(char c) { return (c & 0xC0) == 0x80; }

/// A line as an error quotes it: short, and free of bytes that a terminal would act on.
std::string quotation(std::string_view line, std::uint32_t number, std::uint32_t column) {
    constexpr std::size_t longest = 200;
    const auto whole_character = [&](std::size_t at) {
        while (at > 0 && at < line.size() && continues_character(line[at])) {
            --at;
        }
        return at;
    };
    const std::size_t indent = std::min(line.find_first_not_of(blanks), line.size());
    line = trimmed(line);
    const bool marked = column > indent && column - indent <= line.size();
    const std::size_t mark = marked ? column - indent - 1 : 0;
    const std::size_t start = mark < longest ? 0 : whole_character(mark - longest / 2);
    const std::size_t end = whole_character(std::min(line.size(), start + longest));

    const std::string_view cut = start > 0 ? "... " : "";
    std::string text = fmt::format("{}{}{}", cut, line.substr(start, end - start),
                                   end < line.size() ? " ..." : "");
    std::ranges::replace_if(
        text, [](unsigned char c) { return c < ' '; }, ' ');
    const std::string margin = fmt::format("\n    {}", number);
    if (!marked) {
        return fmt::format("{} | {}", margin, text);
    }
    const auto before = line.substr(start, mark - start);
    const std::size_t width = before.size() - std::ranges::count_if(before, continues_character);
    return fmt::format("{} | {}\n{} | {}^", margin, text, std::string(margin.size() - 1, ' '),
                       std::string(cut.size() + width, ' '));
}

} // namespace

std::string_view take_word(std::string_view& text) {
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    const auto word = text.substr(0, std::ranges::find_if_not(text, is_word) - text.begin());
    text.remove_prefix(word.size());
    return word;
}

std::string_view take_line(std::string_view& text) {
    const auto line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    return line;
}

std::string_view trimmed(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::size_t literal_length(std::string_view text) {
    for (std::size_t i = 1; i < text.size() && text[i] != '\n'; ++i) {
        if (text[i] == text[0]) {
            return i + 1;
        }
        if (text[0] == '\'' && i > 8) {
            break;
        }
        i += text[i] == '\\' ? 1 : 0;
    }
    return 1;
}

std::uint32_t line_at(std::string_view text, std::size_t offset) {
    return 1 + std::ranges::count(text.substr(0, offset), '\n');
}

std::uint32_t column_at(std::string_view text, std::size_t offset) {
    const auto before = text.substr(0, offset);
    return before.size() - (before.rfind('\n') + 1) + 1;
}

std::string_view line_of(std::string_view text, std::uint32_t line) {
    for (std::uint32_t skipped = 1; skipped < line && !text.empty(); ++skipped) {
        take_line(text);
    }
    return take_line(text);
}

std::string read_shader_file(const std::filesystem::path& file) {
    // Some systems would open it, and read nothing.
    if (std::error_code ignored; std::filesystem::is_directory(file, ignored)) {
        throw CompileError(
            fmt::format("cannot read {}: it is a directory", platform::to_text(file)));
    }
    std::ifstream in(file, std::ios::binary);
    std::string bytes;
    // In pieces, since a pipe has no size and a device no end.
    for (char piece[16384]; in && bytes.size() <= input_limits::source_size;) {
        in.read(piece, sizeof piece);
        bytes.append(piece, in.gcount());
    }
    if (bytes.size() > input_limits::source_size) {
        throw CompileError(fmt::format("{}: the file is larger than the limit of {} MiB",
                                       platform::to_text(file), input_limits::source_size >> 20));
    }
    if (!in.eof()) {
        throw CompileError(fmt::format("cannot read {}: {}", platform::to_text(file),
                                       std::generic_category().message(errno)));
    }
    return bytes;
}

void require_text(std::string_view bytes, std::string_view file) {
    if (bytes.find('\0') != npos) {
        throw CompileError(fmt::format("{}: this is not UTF-8 text, as it holds zero bytes. If it "
                                       "is UTF-16, save it as UTF-8.",
                                       file));
    }
}

std::string normalized(std::string_view text) {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    text.remove_prefix(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
    std::string result;
    result.reserve(text.size() + 1);
    for (std::size_t end = 0; (end = text.find('\r')) != npos;) {
        result.append(text.substr(0, end)).push_back('\n');
        text.remove_prefix(end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
    }
    result += text;
    if (!result.ends_with('\n')) {
        result += '\n';
    }
    return result;
}

std::string without_comments(const Preprocessed::File& file, Language language) {
    const bool wgsl = language == Language::wgsl;
    std::string result;
    result.reserve(file.text.size());
    std::size_t owed_lines = 0;
    char first_on_line = 0;
    for (std::string_view rest = file.text; !rest.empty();) {
        std::size_t length = 1;
        if (rest[0] == '\n') {
            result.append(std::exchange(owed_lines, 0) + 1, '\n');
            first_on_line = 0;
        } else if (rest.starts_with("\\\n")) {
            ++owed_lines;
            length = 2;
        } else if (language == Language::msl && rest.starts_with("\u00a0")) {
            // Clang reads a no-break space as a space.
            length = 2;
            result.append(length, ' ');
        } else if (rest.starts_with("//")) {
            length = rest.find('\n');
            while (!wgsl && rest[length - 1] == '\\' && length + 1 < rest.size()) {
                ++owed_lines;
                length = rest.find('\n', length + 1);
            }
        } else if (rest.starts_with("/*")) {
            length = comment_length(rest, wgsl);
            if (length == npos) {
                throw error_in(file, line_at(file.text, file.text.size() - rest.size()),
                               "this comment is never closed");
            }
            owed_lines += line_at(rest, length) - 1;
            if (first_on_line != '#' && owed_lines > 0) {
                result.append(std::exchange(owed_lines, 0), '\n');
                first_on_line = 0;
            }
            result += ' ';
        } else {
            length = rest[0] == '"' || rest[0] == '\'' ? literal_length(rest) : 1;
            result += rest.substr(0, length);
            if (!first_on_line && blanks.find(rest[0]) == npos) {
                first_on_line = rest[0];
            }
        }
        rest.remove_prefix(length);
    }
    if (!result.ends_with('\n')) {
        result += '\n';
    }
    return result;
}

CompileError error_in(const Preprocessed::File& file, std::uint32_t line, std::string_view message,
                      std::uint32_t column) {
    if (line == 0) {
        return CompileError(fmt::format("{}: {}", file.name, message));
    }
    return CompileError(fmt::format("{}:{}: {}{}", file.name, line, message,
                                    quotation(line_of(file.text, line), line, column)),
                        line);
}

} // namespace kernlet::compiler
