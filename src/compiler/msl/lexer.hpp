#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace kernlet::shader::msl {

/// The index of no token.
inline constexpr std::size_t none = static_cast<std::size_t>(-1);

struct Token {
    enum class Kind : std::uint8_t { end, word, number, string, symbol, pragma };

    std::string_view text;
    /// For a bracket, the index of the other one. A template's angle brackets count.
    std::size_t partner = none;
    std::uint32_t line = 0;
    Kind kind = Kind::end;
    /// Whether white space comes before it.
    bool spaced = false;

    bool is(std::string_view spelling) const { return text == spelling; }
    bool is_any(std::initializer_list<std::string_view> spellings) const {
        return std::find(spellings.begin(), spellings.end(), text) != spellings.end();
    }
    bool is_word() const { return kind == Kind::word; }
    /// A word that an operand may follow or precede without the two being one name or call.
    bool is_statement_keyword() const {
        return is_any({"return", "else", "do", "case", "if", "while", "for", "switch"});
    }
};

/// Splits preprocessed text into tokens, which point into it. `>>` is two, as it may end two
/// templates, and a `#pragma` line is one.
std::vector<Token> lex(std::string_view text);

/// Sets the partners of templates' angle brackets. All other brackets have theirs already.
void match_angle_brackets(std::vector<Token>& tokens);

} // namespace kernlet::shader::msl
