#include "compiler/msl/lexer.hpp"

#include "compiler/source/source_text.hpp"

#include <unordered_set>

namespace kernlet::shader::msl {
namespace {

std::size_t number_length(std::string_view text) {
    std::size_t length = 1;
    for (; length < text.size(); ++length) {
        const char c = text[length];
        const bool after_exponent = std::string_view("eEpP").find(text[length - 1]) != none;
        if (!is_word(c) && c != '.' && c != '\'' && !((c == '+' || c == '-') && after_exponent)) {
            break;
        }
    }
    return length;
}

/// One that is never closed ends with its line.
std::size_t string_length(std::string_view text) {
    std::size_t length = 1;
    while (length < text.size() && text[length] != '\n') {
        const char c = text[length++];
        if (c == text[0]) {
            break;
        }
        length += c == '\\' && length < text.size() && text[length] != '\n' ? 1 : 0;
    }
    return length;
}

std::size_t symbol_length(std::string_view text) {
    for (const std::string_view symbol :
         {"<<=", ">>=", "...", "::", "->", "++", "--", "<<", "<=", ">=", "==",
          "!=",  "&&",  "||",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^="}) {
        if (text.starts_with(symbol)) {
            return symbol.size();
        }
    }
    return 1;
}

Token first_token(std::string_view text) {
    const auto take = [&](Token::Kind kind, std::size_t length) {
        return Token{.text = text.substr(0, length), .kind = kind};
    };
    const char c = text[0];
    if (is_digit(c) || (c == '.' && text.size() > 1 && is_digit(text[1]))) {
        return take(Token::Kind::number, number_length(text));
    }
    if (is_word(c)) {
        return take(Token::Kind::word, std::ranges::find_if_not(text, is_word) - text.begin());
    }
    if (c == '"' || c == '\'') {
        return take(Token::Kind::string, string_length(text));
    }
    if (c == '#') {
        return take(Token::Kind::pragma, text.find('\n'));
    }
    return take(Token::Kind::symbol, symbol_length(text));
}

bool is_library_template(const Token& name) {
    const std::string_view text = name.text;
    for (const std::string_view prefix :
         {"is_", "__is_", "remove_", "make_", "add_", "texture1d", "texture2d", "texture3d",
          "texturecube", "depth2d", "depthcube"}) {
        if (text.starts_with(prefix)) {
            return true;
        }
    }
    return text.ends_with("_t") || text.ends_with("_v") || text.ends_with("_cast") ||
           name.is_any({"template",
                        "vec",
                        "packed_vec",
                        "matrix",
                        "array",
                        "array_ref",
                        "as_type",
                        "numeric_limits",
                        "_numeric_limits_impl",
                        "atomic",
                        "_atomic",
                        "enable_if",
                        "conditional",
                        "integral_constant",
                        "bool_constant",
                        "vec_elements",
                        "simdgroup_matrix",
                        "texture_buffer",
                        "declval",
                        "conjunction",
                        "disjunction",
                        "_conjunction",
                        "_disjunction",
                        "uniform"});
}

/// Tells a template's `<` from a comparison by the name before it.
class AngleMatcher {
  public:
    explicit AngleMatcher(std::vector<Token>& tokens) : tokens_(tokens) {}

    void run() {
        // Brackets of every kind. A `<` here is a guess, dropped if nothing closes it.
        std::vector<std::size_t> open;
        const auto in_angle = [&] { return !open.empty() && tokens_[open.back()].is("<"); };
        for (std::size_t i = 1; i < tokens_.size(); ++i) {
            Token& token = tokens_[i];
            if (token.kind != Token::Kind::symbol) {
                continue;
            }
            if (token.is_any({"<", ">"})) {
                token.partner = none;
            }
            if (token.is("<") ? names_template(i - 1) : token.is_any({"(", "[", "{"})) {
                open.push_back(i);
            } else if (token.is(">") && in_angle()) {
                token.partner = open.back();
                tokens_[open.back()].partner = i;
                if (tokens_[open.back() - 1].is("template")) {
                    learn_name(i + 1);
                }
                open.pop_back();
            } else if (token.is_any({")", "]", "}", ";"})) {
                while (in_angle()) {
                    open.pop_back();
                }
                if (!token.is(";") && !open.empty()) {
                    open.pop_back();
                }
            }
        }
    }

  private:
    bool names_template(std::size_t i) const {
        const Token& name = tokens_[i];
        return name.is_word() &&
               (templates_.contains(name.text) || is_library_template(name) ||
                (i >= 1 && tokens_[i - 1].is("template")) ||
                (i >= 2 && tokens_[i - 1].is("::") && tokens_[i - 2].is("metal")));
    }

    /// Notes what the template whose parameters end before `i` is called.
    void learn_name(std::size_t i) {
        constexpr int longest_return_type = 128;
        for (int step = 0; step < longest_return_type && i + 1 < tokens_.size(); ++step, ++i) {
            const Token& token = tokens_[i];
            if (token.is_any({";", "{", "=", "operator"})) {
                return;
            }
            if (token.is("(")) {
                i = token.partner;
            } else if (token.is_word() &&
                       !token.is_any({"decltype", "sizeof", "alignas", "__attribute__"}) &&
                       (tokens_[i + 1].is_any({"(", "=", "{", ";", ":"}) ||
                        tokens_[i - 1].is_any({"struct", "class", "union"}))) {
                templates_.insert(token.text);
                return;
            }
        }
    }

    std::vector<Token>& tokens_;
    std::unordered_set<std::string_view> templates_;
};

} // namespace

std::vector<Token> lex(std::string_view text) {
    std::vector<Token> tokens;
    std::uint32_t line = 1;
    bool spaced = true;
    while (!text.empty()) {
        if (static_cast<unsigned char>(text[0]) <= ' ') {
            line += text[0] == '\n' ? 1 : 0;
            spaced = true;
            text.remove_prefix(1);
            continue;
        }
        Token& token = tokens.emplace_back(first_token(text));
        token.line = line;
        token.spaced = spaced;
        spaced = false;
        text.remove_prefix(token.text.size());
    }
    return tokens;
}

void match_angle_brackets(std::vector<Token>& tokens) {
    AngleMatcher matcher(tokens);
    matcher.run();
    // Again, as a class may use a member template before it declares it.
    matcher.run();
}

} // namespace kernlet::shader::msl
