#include "compiler/read/glsl/messages.hpp"

#include "compiler/read/source/source_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

namespace kernlet::compiler::glsl {
namespace {

constexpr auto npos = std::string_view::npos;

bool holds(std::string_view text, std::string_view part) { return text.find(part) != npos; }

/// What stands after `open` and before the next `close`, or the end. Empty without `open`.
std::string_view between(std::string_view text, std::string_view open, std::string_view close) {
    const auto at = text.find(open);
    text.remove_prefix(at == npos ? text.size() : at + open.size());
    return text.substr(0, text.find(close));
}

/// The offset of the first `name` in `text` that is not part of a longer word.
std::size_t find_word(std::string_view text, std::string_view name, std::size_t from = 0) {
    for (auto at = name.empty() ? npos : text.find(name, from); at != npos;
         at = text.find(name, at + 1)) {
        const auto end = at + name.size();
        if (!is_word(name[0]) ||
            ((at == 0 || !is_word(text[at - 1])) && (end == text.size() || !is_word(text[end])))) {
            return at;
        }
    }
    return npos;
}

/// The letters that stand before "vec" and "mat", by the type of the components.
const std::map<std::string_view, std::string_view> prefixes = {
    {"float", ""},         {"double", "d"},      {"int", "i"},       {"uint", "u"},
    {"bool", "b"},         {"float16_t", "f16"}, {"int8_t", "i8"},   {"uint8_t", "u8"},
    {"int16_t", "i16"},    {"uint16_t", "u16"},  {"int64_t", "i64"}, {"uint64_t", "u64"},
    {"bfloat16_t", "bf16"}};

/// The members' names in glslang's "{ temp float a,  temp int b}", as Declarations has them.
std::string member_names(std::string_view members) {
    std::string names;
    int depth = 0;
    for (std::size_t at = 0, word = 0; at < members.size(); ++at) {
        const char c = members[at];
        if (depth == 1 && (c == ',' || c == '}')) {
            names.append(members.substr(word, at - word)).push_back(' ');
        }
        depth += int{c == '{'} - int{c == '}'};
        word = c == ' ' ? at + 1 : word;
    }
    return names;
}

/// Words of glslang's grammar, as the shader has them.
std::string spelt_token(std::string_view name) {
    static const std::map<std::string_view, std::string_view> marks = {
        {"COMMA", "','"},       {"SEMICOLON", "';'"},     {"COLON", "':'"},
        {"LEFT_PAREN", "'('"},  {"RIGHT_PAREN", "')'"},   {"LEFT_BRACE", "'{'"},
        {"RIGHT_BRACE", "'}'"}, {"LEFT_BRACKET", "'['"},  {"RIGHT_BRACKET", "']'"},
        {"LEFT_ANGLE", "'<'"},  {"RIGHT_ANGLE", "'>'"},   {"EQUAL", "'='"},
        {"WHILE", "'while'"},   {"IDENTIFIER", "a name"}, {"or", "or"}};
    const auto found = marks.find(name);
    return std::string(found == marks.end() ? "something else" : found->second);
}

/// The extension that makes `word` a type, if one does.
std::string_view extension_for(std::string_view word) {
    const bool sized = std::ranges::any_of(prefixes, [&](const auto& entry) {
        const auto& [scalar, prefix] = entry;
        return prefix.size() > 1 &&
               (word == scalar || word.starts_with(fmt::format("{}vec", prefix)) ||
                word.starts_with(fmt::format("{}mat", prefix)));
    });
    return word.starts_with("bf") && sized ? "GL_EXT_bfloat16"
           : sized                         ? "GL_EXT_shader_explicit_arithmetic_types"
           : word == "coopmat"             ? "GL_KHR_cooperative_matrix"
                                           : "";
}

class Explainer {
  public:
    Explainer(const Preprocessed& source, const Declarations& declarations)
        : source_(source), declarations_(declarations) {}

    CompileError run(std::string_view log) {
        log.remove_prefix(std::min(log.find("ERROR: "), log.size()));
        auto first = between(take_line(log), "ERROR: ", "\n");
        if (first.starts_with("Linking")) {
            return link_error(between(first, ": ", "\n"), log);
        }
        // "0:<line>:<column>: '<token>' : <reason>"
        std::uint32_t string = 0;
        for (std::uint32_t* number : {&string, &line_, &column_}) {
            const auto digits = take_word(first);
            std::from_chars(digits.data(), digits.data() + digits.size(), *number);
            first.remove_prefix(first.starts_with(':') ? 1 : 0);
        }
        text_ = line_of(declarations_.text, line_);
        token_ = between(first, "'", "' : ");
        const auto reason = trimmed(holds(first, "' : ") ? between(first, "' : ", "\n") : first);
        const std::string message =
            reason.starts_with("syntax error") ? syntax_error(reason) : reworded(reason);
        return source_.error(line_, message, caret());
    }

  private:
    /// glslang points near the token, and into a line that may have been rewritten.
    std::uint32_t caret() const {
        const auto written = line_of(source_.text, line_);
        const bool same = written == text_;
        std::size_t best = npos;
        for (std::size_t at = 0; (at = find_word(written, token_, at)) != npos; ++at) {
            best = best == npos || (same && at < column_) ? at : best;
        }
        return best != npos ? best + 1 : same ? column_ : 0;
    }

    /// "layout( column_major std430) temp highp 3-component vector of float" is a vec3.
    std::string type(std::string_view words) const {
        std::string shape, lengths;
        for (std::string_view number; !words.empty();) {
            const auto word = take_word(words);
            if (word.empty()) {
                words.remove_prefix(words.empty() ? 0 : 1);
            } else if (is_digit(word[0])) {
                number = word;
            } else if (word == "element" || word == "sized") {
                lengths += fmt::format("[{}]", std::exchange(number, ""));
            } else if (word == "component") {
                shape = fmt::format("vec{}", number);
            } else if (word == "matrix" && number.size() == 3) {
                shape = fmt::format("mat{}{}", number[0],
                                    number[0] == number[2] ? "" : fmt::format("x{}", number[2]));
            } else if (const auto prefix = prefixes.find(word); prefix != prefixes.end()) {
                return fmt::format("{}{}{}", shape.empty() ? word : prefix->second, shape, lengths);
            } else if (word == "structure" || word == "block") {
                const auto name = declarations_.type_names.find(member_names(words));
                return (name == declarations_.type_names.end() ? "struct" : name->second) + lengths;
            } else if (word == "void" || word == "reference" || word == "coopmat" ||
                       holds(word, "sampler") || holds(word, "image") || holds(word, "texture")) {
                return fmt::format("{}{}", word, lengths);
            } else {
                number = "";
            }
        }
        return "value";
    }

    std::string a(std::string_view words) const {
        const std::string name = type(words);
        return fmt::format("{}{}", holds("aeioAEIO", name.substr(0, 1)) ? "an " : "a ", name);
    }

    std::string syntax_error(std::string_view reason) {
        if (holds(reason, "unexpected end of file")) {
            column_ = 0;
            return "the shader ends too soon. A '}' or a ';' may be missing.";
        }
        // The scanner has just read the token that does not fit.
        const std::size_t end = std::min<std::size_t>(column_, text_.size());
        std::size_t start = end - (end > 0 ? 1 : 0);
        while (start > 0 && is_word(text_[start]) && is_word(text_[start - 1])) {
            --start;
        }
        token_ = text_.substr(start, end - start);
        auto before = trimmed(text_.substr(0, start));
        before.remove_prefix(std::find_if_not(before.rbegin(), before.rend(), is_word).base() -
                             before.begin());
        for (const auto word : {before, token_}) {
            if (!extension_for(word).empty() && holds(reason, "unexpected IDENTIFIER")) {
                token_ = word;
                return undeclared();
            }
        }
        std::string expected;
        for (auto rest = between(reason, "expecting", "\n"); !rest.empty();) {
            const auto name = take_word(rest);
            expected += fmt::format(" {}", spelt_token(name));
            rest = name.empty() ? "" : rest;
        }
        if (auto after = text_.substr(end); holds(reason, "unexpected IDENTIFIER") &&
                                            expected.empty() && !take_word(after).empty()) {
            return fmt::format("'{}' is not a type", token_);
        }
        return expected.empty() ? fmt::format("'{}' cannot stand here", token_)
                                : fmt::format("expected{} before '{}'", expected, token_);
    }

    std::string undeclared() const {
        const auto extension = extension_for(token_);
        return extension.empty()
                   ? fmt::format("'{}' is not declared", token_)
                   : fmt::format("'{}' needs the line #extension {} : require", token_, extension);
    }

    std::string conversion(std::string_view reason) const {
        const auto from = between(reason, "from '", "'"), to = between(reason, "to '", "'");
        const bool numbers = !holds(reason, "array of") && !holds(reason, "{");
        return fmt::format("this needs {}, but is given {}{}", a(to), a(from),
                           numbers ? fmt::format(". Convert it with {}(...).", type(to)) : "");
    }

    std::string reworded(std::string_view reason) {
        if (reason == "undeclared identifier") {
            return undeclared();
        }
        if (reason == "no matching overloaded function found") {
            return !extension_for(token_).empty()
                       ? undeclared()
                       : fmt::format(
                             "there is no function '{}' that takes arguments of these types",
                             token_);
        }
        if (reason.starts_with("wrong operand types")) {
            return fmt::format("'{}' cannot combine {} with {}", token_,
                               a(between(reason, "left-hand operand of type '", "'")),
                               a(between(reason, "right operand of type '", "'")));
        }
        if (reason.starts_with("wrong operand type")) {
            return fmt::format("'{}' cannot be applied to {}", token_,
                               a(between(reason, "of type", "\n")));
        }
        if (holds(reason, "cannot convert") && holds(reason, "from '")) {
            token_ = token_ == "assign" ? "=" : token_;
            return conversion(reason);
        }
        if (reason.starts_with("l-value required")) {
            const auto why = between(reason, "(", ")");
            // For a member of a block, glslang gives the block's name.
            token_ =
                holds(why, "buffer") || holds(why, "uniform") ? "" : between(reason, "\"", "\"");
            return fmt::format("cannot assign to {}{}{}",
                               token_.empty() ? "this" : fmt::format("'{}'", token_),
                               why.empty() ? "" : ": ", why);
        }
        if (reason.starts_with("no such field") || reason.starts_with("unknown swizzle")) {
            return fmt::format("there is no member '{}' here", token_);
        }
        if (reason.starts_with("nameless block contains")) {
            token_ = "";
            return "this declares a name that is already taken";
        }
        if (holds(reason, "gl_MaxComputeWorkGroupSize")) {
            return "the workgroup size is more than the device allows (max_group_size)";
        }
        if (reason == "unexpected token" && !std::ranges::all_of(text_, is_ascii)) {
            token_ = "";
            return "GLSL allows only plain ASCII characters outside comments";
        }
        // The rest are plain enough, but for a type at the end or in the token's place.
        std::size_t at = reason.size();
        for (const auto* start : {"layout( ", " temp ", " const ", " global ", " uniform "}) {
            if (const auto found = reason.find(start);
                found != npos && found > 0 && (start[0] == 'l' || !is_word(reason[found - 1]))) {
                at = std::min(at, found);
            }
        }
        const bool is_type = token_.starts_with(' ') || token_.starts_with("layout(");
        return fmt::format(
            "{}{}{}", token_.empty() ? "" : fmt::format("'{}': ", is_type ? type(token_) : token_),
            trimmed(reason.substr(0, at)), at < reason.size() ? " " + type(reason.substr(at)) : "");
    }

    /// These come without a line, and name functions as "name(f1;i1;" on the next line.
    CompileError link_error(std::string_view reason, std::string_view rest) const {
        const bool recursion = holds(reason, "Recursion");
        if (!recursion && !holds(reason, "No function definition")) {
            return source_.error(0,
                                 holds(reason, "Missing entry point")
                                     ? "there is no compute entry point. Write void main() { ... }."
                                     : reason);
        }
        const auto name = take_word(rest);
        const auto at = find_word(source_.text, name);
        return source_.error(at == npos ? 0 : line_at(source_.text, at),
                             fmt::format("'{}{}", name,
                                         recursion ? "' is recursive, which GLSL does not allow"
                                                   : "' is called, but has no body"),
                             at == npos ? 0 : column_at(source_.text, at));
    }

    const Preprocessed& source_;
    const Declarations& declarations_;
    std::uint32_t line_ = 0;
    std::uint32_t column_ = 0;
    /// The line that glslang read, and the part of it that the error is about.
    std::string_view text_;
    std::string_view token_;
};

} // namespace

CompileError explain(std::string_view log, const Preprocessed& source,
                     const Declarations& declarations) {
    return Explainer(source, declarations).run(log);
}

} // namespace kernlet::compiler::glsl
