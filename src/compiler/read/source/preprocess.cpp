#include "compiler/read/source/preprocess.hpp"

#include "compiler/read/source/expansion.hpp"
#include "compiler/read/source/language.hpp"
#include "compiler/read/source/nesting.hpp"
#include "compiler/read/source/source_text.hpp"
#include "platform/paths.hpp"

#include <algorithm>

namespace kernlet::compiler {
namespace {

bool includes_metal_library(std::string_view directive) {
    if (take_word(directive) != "include") {
        return false;
    }
    const auto name = trimmed(directive);
    return name.starts_with('<') && name.ends_with('>') &&
           is_metal_header(name.substr(1, name.size() - 2));
}

/// The text for the compiler if that takes no macro and no file, as with most small kernels.
std::optional<std::string> without_expansion(std::string_view text, Language language) {
    // Every predefined macro starts with one of these.
    const auto holds = [&](std::string_view part) { return text.find(part) != text.npos; };
    if (language == Language::msl && (holds("__") || holds("_Pragma"))) {
        return std::nullopt;
    }
    std::string result;
    while (!text.empty()) {
        const auto line = take_line(text);
        auto directive = trimmed(line);
        if (!directive.starts_with('#')) {
            result += line;
        } else if (directive.remove_prefix(1); language == Language::glsl) {
            if (take_word(directive) != "version") {
                return std::nullopt;
            }
            result += line;
        } else if (language != Language::msl || !includes_metal_library(directive)) {
            return std::nullopt;
        }
        result += '\n';
    }
    return result;
}

/// Where the names, numbers and single signs of a line lie, outside its comments.
std::vector<std::string_view> tokens_of(std::string_view line) {
    std::vector<std::string_view> tokens;
    while (!(line = trimmed(line)).empty() && !line.starts_with("//")) {
        if (line.starts_with("/*")) {
            line.remove_prefix(std::min(line.find("*/", 2), line.size() - 2) + 2);
        } else if (is_word(line[0])) {
            tokens.push_back(take_word(line));
        } else {
            tokens.push_back(line.substr(0, 1));
            line.remove_prefix(1);
        }
    }
    return tokens;
}

/// The column in `written` of what stands at `column` in `expanded`; 0 if a macro may have made it.
std::uint32_t original_column(std::string_view written, std::string_view expanded,
                              std::uint32_t column) {
    auto before = tokens_of(written);
    auto after = tokens_of(expanded);
    const auto reaches = [&](std::string_view token) {
        return static_cast<std::size_t>(token.data() - expanded.data()) + token.size() >= column;
    };
    const auto marked = std::ranges::find_if(after, reaches);
    if (column == 0 || marked == after.end()) {
        return 0;
    }
    if (std::ranges::mismatch(after, before).in1 <= marked) {
        // A macro came first. If it added none of this token, counting them finds the place.
        const auto differs = [token = *marked](std::string_view other) { return other != token; };
        std::erase_if(before, differs);
        std::erase_if(after, differs);
        if (before.size() != after.size()) {
            return 0;
        }
    }
    return before[std::ranges::find_if(after, reaches) - after.begin()].data() - written.data() + 1;
}

} // namespace

CompileError Preprocessed::error(std::uint32_t line, std::string_view message,
                                 std::uint32_t column) const {
    if (line == 0 || origins.empty()) {
        return error_in(files.front(), 0, message);
    }
    const Origin origin = origins[std::min<std::size_t>(line, origins.size()) - 1];
    const File& file = files[origin.file];
    return error_in(file, origin.line, message,
                    original_column(line_of(file.text, origin.line), line_of(text, line), column));
}

Includes Preprocessed::includes() const {
    Includes result{{}, tried};
    for (std::size_t i = 1; i < files.size(); ++i) {
        result.texts.emplace(files[i].name, files[i].text);
    }
    return result;
}

Preprocessed preprocess(const Source& source, Language language, const KernelOptions& options) {
    Preprocessed result{.files = {{name_of(source), normalized(source.code)}}};
    std::optional<std::string> plain;
    if (options.defines.empty()) {
        plain = without_expansion(without_comments(result.files[0], language), language);
    }
    if (plain) {
        result.text = std::move(*plain);
        result.origins.resize(std::ranges::count(result.text, '\n'));
        for (std::uint32_t line = 0; Preprocessed::Origin & origin : result.origins) {
            origin.line = ++line;
        }
    } else {
        expand_directives(result, source, language, options);
    }
    check_nesting(result, language);
    return result;
}

// By contents, since a time stamp misses two writes in quick succession.
bool are_unchanged(const Includes& includes, const Source& source) {
    const auto is_as_it_was = [](const auto& tried) {
        std::error_code ignored;
        return std::filesystem::is_regular_file(platform::to_path(tried.first), ignored) ==
               tried.second;
    };
    return std::ranges::all_of(includes.tried, is_as_it_was) &&
           std::ranges::all_of(includes.texts, [&](const auto& file) {
               const auto& [path, text] = file;
               return source.includes.contains(path) ||
                      normalized(read_shader_file(platform::to_path(path))) == text;
           });
}

} // namespace kernlet::compiler
