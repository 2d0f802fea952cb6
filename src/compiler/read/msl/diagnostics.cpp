#include "compiler/read/msl/diagnostics.hpp"

#include "compiler/read/msl/lexer.hpp"
#include "compiler/read/source/source_text.hpp"

#include <fmt/format.h>

#include <charconv>

namespace kernlet::compiler::msl {
namespace {

struct Spot {
    std::uint32_t line = 0;
    /// In the printed code; 0 if it is not known.
    std::uint32_t column = 0;
};

/// The place in "user:12:3". Its line is 0 if there is none.
Spot user_place(std::string_view line) {
    const std::size_t file = line.find(user_file);
    if (file == none) {
        return {};
    }
    const std::size_t digits = file + user_file.size() + 1;
    Spot place;
    const char* const end = line.data() + line.size();
    const char* const next =
        std::from_chars(line.data() + std::min(digits, line.size()), end, place.line).ptr;
    if (next != end && *next == ':') {
        std::from_chars(next + 1, end, place.column);
    }
    return place;
}

/// What follows "error: ", or nothing if the line reports no error.
std::string_view error_message(std::string_view line) {
    const std::size_t word = line.find("error");
    const std::size_t colon = line.find(": ", word);
    return line.starts_with(' ') || word == none || colon == none ||
                   line.substr(0, word).find("warning") != none
               ? std::string_view()
               : line.substr(colon + 2);
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
    for (std::size_t at = text.find(from); at != none; at = text.find(from, at + to.size())) {
        text.replace(at, from.size(), to);
    }
}

/// Spells the library's types as Metal does.
std::string in_metal_terms(std::string_view message) {
    std::string text(message.substr(0, 2000));
    for (const std::string_view scope : {"kernlet::", "msl::", "__kl::", "values::", "__types::"}) {
        replace_all(text, scope, "");
    }
    for (const auto& [own, name] : {std::pair("_Float16", "half"), {"__bf16", "bfloat"}}) {
        replace_all(text, own, name);
    }
    for (const std::string type : {"char", "short", "int", "long"}) {
        replace_all(text, "unsigned " + type, "u" + type);
    }
    for (const char* scalar : {"bool", "char", "uchar", "short", "ushort", "int", "uint", "long",
                               "ulong", "half", "bfloat", "float"}) {
        for (int lanes = 2; lanes <= 4; ++lanes) {
            const std::string start = fmt::format("vector<{}, {}", scalar, lanes);
            const std::string name = fmt::format("{}{}", scalar, lanes);
            replace_all(text, start + ">", name);
            replace_all(text, start + ", false>", name);
            replace_all(text, start + ", true>", "packed_" + name);
            replace_all(text, fmt::format("{}' (aka '{}')", name, name), name + "'");
        }
        replace_all(text, fmt::format("{}' (aka '{}')", scalar, scalar),
                    fmt::format("{}'", scalar));
    }
    for (const std::string_view method : {"__read", "__write"}) {
        replace_all(text, method, "<swizzle>");
    }
    replace_all(text, "__entry_point", "<kernel>");
    // clang quotes the library's condition before the message that was written for the user.
    if (const std::size_t quote = text.rfind("': ");
        text.starts_with("static assertion failed due to") && quote != none) {
        text.erase(0, quote + 3);
    }
    return text;
}

} // namespace

CompileError explain(const Preprocessed& source, std::string_view log,
                     std::span<const PrintedToken> printed, PrintedToken fallback) {
    // For an error inside the library, a later line of the log names the user's.
    Spot place;
    std::string message;
    for (std::string_view rest = log; !rest.empty() && place.line == 0;) {
        const std::string_view text = take_line(rest);
        const std::string_view reported = error_message(text);
        if (!reported.empty() && !message.empty()) {
            break;
        }
        if (!reported.empty()) {
            message = reported;
        }
        if (!message.empty()) {
            place = user_place(text);
        }
    }
    if (place.line != 0) {
        const auto marked = std::ranges::find_if(printed, [&](const PrintedToken& token) {
            return token.line == place.line && token.printed_end >= place.column;
        });
        fallback = {place.line, marked == printed.end() ? 0 : marked->column};
    }
    return source.error(fallback.line, in_metal_terms(message.empty() ? trimmed(log) : message),
                        fallback.column);
}

} // namespace kernlet::compiler::msl
