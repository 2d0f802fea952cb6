#include "compiler/source/preprocess.hpp"

#include "compiler/source/expansion.hpp"
#include "compiler/source/language.hpp"
#include "compiler/source/nesting.hpp"
#include "compiler/source/source_text.hpp"

#include <algorithm>

namespace kernlet::shader {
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

} // namespace

CompileError Preprocessed::error(std::uint32_t line, std::string_view message) const {
    if (line == 0 || origins.empty()) {
        return error_in(files.front(), 0, message);
    }
    const Origin origin = origins[std::min<std::size_t>(line, origins.size()) - 1];
    return error_in(files[origin.file], origin.line, message);
}

std::map<std::string, std::string> Preprocessed::includes() const {
    std::map<std::string, std::string> result;
    for (std::size_t i = 1; i < files.size(); ++i) {
        result.emplace(files[i].name, files[i].text);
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

} // namespace kernlet::shader
