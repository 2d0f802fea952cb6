#include "compiler/read/msl/lexer.hpp"

#include "compiler/read/source/source_text.hpp"

#include <unordered_set>

namespace kernlet::compiler::msl {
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

} // namespace

bool Token::takes_operand() const {
    return is_any({"decltype", "__attribute__", "alignas", "sizeof", "alignof", "noexcept",
                   "static_assert", "coherent", "__asm", "__asm__", "asm"});
}

bool Token::is_builtin_type() const {
    return is_any({"void", "bool", "char", "short", "int", "long", "unsigned", "signed", "float",
                   "double", "auto"});
}

bool Token::is_qualifier() const {
    static const std::unordered_set<std::string_view> words = {
        "const",         "volatile",   "constexpr",     "static",  "inline",     "extern",
        "explicit",      "friend",     "mutable",       "typedef", "typename",   "device",
        "constant",      "thread",     "threadgroup",   "kernel",  "__restrict", "__restrict__",
        "__extension__", "METAL_FUNC", "METAL_INTERNAL"};
    return is_word() && words.contains(text);
}

bool Token::is_keyword() const {
    static const std::unordered_set<std::string_view> words = {"break",
                                                               "class",
                                                               "const_cast",
                                                               "continue",
                                                               "default",
                                                               "delete",
                                                               "enum",
                                                               "false",
                                                               "goto",
                                                               "namespace",
                                                               "new",
                                                               "nullptr",
                                                               "operator",
                                                               "private",
                                                               "protected",
                                                               "public",
                                                               "reinterpret_cast",
                                                               "static_cast",
                                                               "struct",
                                                               "template",
                                                               "this",
                                                               "true",
                                                               "union",
                                                               "using"};
    return is_word() && (words.contains(text) || is_statement_keyword() || is_builtin_type() ||
                         is_qualifier() || (takes_operand() && !is("coherent")));
}

std::vector<Token> lex(std::string_view text) {
    std::vector<Token> tokens;
    std::uint32_t line = 1;
    const char* line_start = text.data();
    bool spaced = true;
    while (!text.empty()) {
        if (static_cast<unsigned char>(text[0]) <= ' ') {
            if (text[0] == '\n') {
                ++line;
                line_start = text.data() + 1;
            }
            spaced = true;
            text.remove_prefix(1);
            continue;
        }
        Token& token = tokens.emplace_back(first_token(text));
        token.line = line;
        token.column = text.data() - line_start + 1;
        token.spaced = spaced;
        spaced = false;
        text.remove_prefix(token.text.size());
    }
    return tokens;
}

} // namespace kernlet::compiler::msl
