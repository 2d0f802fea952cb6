#include "compiler/read/glsl/declarations.hpp"

#include "compiler/debugging.hpp"
#include "compiler/read/source/source_text.hpp"
#include "core/input_limits.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace kernlet::compiler::glsl {
namespace {

using Token = std::string_view;

/// Removes a word, a string, a directive or one other character from the front of `text`.
Token take_token(std::string_view& text) {
    if (const Token word = take_word(text); !word.empty() || text.empty()) {
        return word;
    }
    const Token token = text.substr(0, text[0] == '#'   ? text.find('\n')
                                       : text[0] == '"' ? literal_length(text)
                                                        : 1);
    text.remove_prefix(token.size());
    return token;
}

Token peek(std::string_view text) { return take_token(text); }

int nesting_of(Token token) {
    return int{token == "(" || token == "[" || token == "{"} -
           int{token == ")" || token == "]" || token == "}"};
}

/// Removes the tokens before the first that is one of the characters `ends` and outside brackets.
std::string_view take_until(std::string_view& text, std::string_view ends) {
    const std::string_view start = text;
    for (int depth = 0;;) {
        const Token next = peek(text);
        if (next.empty() || (depth <= 0 && ends.find(next[0]) != ends.npos)) {
            return trimmed(start.substr(0, start.size() - text.size()));
        }
        depth += nesting_of(take_token(text));
    }
}

bool is_uniform_qualifier(Token word) {
    return word == "uniform" || word == "layout" || word == "highp" || word == "mediump" ||
           word == "lowp" || word == "precise" || word == "readonly" || word == "writeonly" ||
           word == "coherent" || word == "volatile" || word == "restrict";
}

class Reader {
  public:
    explicit Reader(const Preprocessed& source) : source_(source), unread_(source.text) {}

    Declarations run() {
        int depth = 0;
        Token before = ";", second_before;
        for (std::string_view rest = source_.text; !peek(rest).empty();) {
            if (depth == 0 && (before == ";" || before == "}") && wrap_uniforms(rest)) {
                continue;
            }
            const Token token = take_token(rest);
            if (token[0] == '#') {
                relax_directive(token);
                continue;
            }
            if (token == "debugAssert" && peek(rest) == "(") {
                respell_assertion({token.data(), peek(rest).data() + 1}, depth);
            }
            if (token == "atomic_uint" && depth > 0) {
                throw error_at(token, "kernlet offers atomic_uint only as a uniform of its own. "
                                      "Use the counter by its name.");
            }
            if (token == "{" && (before == "struct" || second_before == "struct" ||
                                 (depth == 0 && is_word(before[0])))) {
                measure_struct(before, rest);
            }
            depth += nesting_of(token);
            second_before = std::exchange(before, token);
        }
        result_.text += unread_;
        return std::move(result_);
    }

  private:
    struct Size {
        std::size_t members = 0;
        std::size_t levels = 0;
    };

    CompileError error_at(Token token, std::string_view message) const {
        const std::size_t offset = token.data() - source_.text.data();
        return source_.error(line_at(source_.text, offset), message,
                             column_at(source_.text, offset));
    }

    /// Puts `text` in the place of `part`, on its first line.
    void replace(std::string_view part, std::string text) {
        const std::size_t kept = part.data() - unread_.data();
        std::ranges::replace(text, '\n', ' ');
        result_.text.append(unread_.substr(0, kept)).append(text);
        result_.text.append(std::ranges::count(part, '\n'), '\n');
        unread_.remove_prefix(kept + part.size());
    }

    void relax_directive(Token line) {
        const Token name = peek(line.substr(1));
        if (name == "version") {
            // Compute shaders mean the same in every version, so all are read as the newest.
            replace(line, "");
        } else if (name == "extension" && trimmed(line).ends_with("require")) {
            // An unknown extension is an error only where the shader uses it.
            replace(line.substr(line.rfind("require")), "enable");
        }
    }

    /// A shader may declare a function of that name itself.
    void respell_assertion(std::string_view opening, int depth) {
        if (declares_assert_ |= depth == 0; !declares_assert_) {
            replace(opening, fmt::format("debugPrintfEXT(\"{}\", ", assertion_format));
        }
    }

    void measure_struct(Token name, std::string_view body) {
        Size size, member;
        std::string names;
        Token last_word;
        for (int depth = 0;;) {
            const Token token = take_token(body);
            if (token.empty() || token == "{" || token == "}") {
                break;
            }
            if (depth += nesting_of(token); depth > 0) {
                continue;
            }
            if (token == "," || token == ";") {
                size = {size.members + 1 + member.members,
                        std::max(size.levels, 1 + member.levels)};
                names.append(last_word).push_back(' ');
                member = token == ";" ? Size{} : member;
            } else if (is_word(token[0])) {
                last_word = token;
                if (const auto known = sizes_.find(token);
                    known != sizes_.end() && !member.levels) {
                    member = known->second;
                }
            }
        }
        if (size.members > input_limits::type_members || size.levels > input_limits::type_depth) {
            throw error_at(name,
                           fmt::format("'{}' is past the limit of {} levels or {} members", name,
                                       input_limits::type_depth, input_limits::type_members));
        }
        // A function's own struct may hide a larger one for a while.
        Size& known = sizes_[name];
        known = {std::max(known.members, size.members), std::max(known.levels, size.levels)};
        result_.type_names.emplace(std::move(names), name);
    }

    bool is_opaque(Token type) const {
        const auto holds = [&](Token part) { return type.find(part) != type.npos; };
        return !sizes_.contains(type) && (holds("sampler") || holds("image") || holds("texture") ||
                                          holds("atomic_uint") || holds("accelerationStructure"));
    }

    /// Consumes a statement such as `layout(location = 0) uniform float a, b[2];`.
    bool wrap_uniforms(std::string_view& text) {
        std::string_view rest = text;
        const char* start = peek(rest).data();
        std::vector<std::string_view> layout;
        bool uniform = false;
        while (is_uniform_qualifier(peek(rest))) {
            const Token qualifier = take_token(rest);
            uniform |= qualifier == "uniform";
            for (Token mark = qualifier == "layout" ? take_token(rest) : "";
                 mark == "(" || mark == ","; mark = take_token(rest)) {
                if (const auto item = take_until(rest, ",)"); peek(item) != "location") {
                    layout.push_back(item);
                }
            }
        }
        std::string type(take_word(rest));
        if (!uniform || type.empty() || is_opaque(type)) {
            return false;
        }
        while (peek(rest) == "[") {
            take_token(rest);
            type += fmt::format("[{}]", take_until(rest, "]"));
            take_token(rest);
        }
        std::string blocks;
        for (Token end; end != ";"; layout.clear()) {
            const std::string_view variable = take_until(rest, ",;={");
            const Token name = peek(variable);
            if (end = take_token(rest); end == "=") {
                throw error_at(end, fmt::format("a uniform cannot have a default. Remove it and "
                                                "pass '{}' in each launch, or make it a constant.",
                                                name));
            }
            if (name.empty() || !is_word(name[0]) || (end != "," && end != ";")) {
                return false;
            }
            blocks += fmt::format(
                "{}uniform kernlet_block{} {{ {} {}; }}; ",
                layout.empty() ? "" : fmt::format("layout({}) ", fmt::join(layout, ", ")),
                ++blocks_, type, variable);
        }
        replace({start, rest.data()}, std::move(blocks));
        text = rest;
        return true;
    }

    const Preprocessed& source_;
    /// What has yet to be copied to the result.
    std::string_view unread_;
    std::map<Token, Size> sizes_;
    std::size_t blocks_ = 0;
    bool declares_assert_ = false;
    Declarations result_;
};

} // namespace

Declarations read_declarations(const Preprocessed& source) { return Reader(source).run(); }

} // namespace kernlet::compiler::glsl
