#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace kernlet::compiler::msl {

/// The index of no token.
inline constexpr std::size_t none = static_cast<std::size_t>(-1);

struct Token {
    enum class Kind : std::uint8_t { end, word, number, string, symbol, pragma };
    /// Who declares a word. `either` is a name of the user's that may be the library's here: a
    /// function that overloads it, or one from a scope that is not followed. `user` is declared in
    /// a namespace, and `local` in a function or a record.
    enum class Owner : std::uint8_t { library, either, user, local };
    enum class Meaning : std::uint8_t { unknown, variable, function, name_space, record, alias };

    std::string_view text;
    /// For a bracket, the index of the other one. A template's angle brackets count.
    std::size_t partner = none;
    /// For a name, the token that declares it, if that is in reach.
    std::size_t declaration = none;
    std::uint32_t line = 0;
    /// Counted from 1, in bytes.
    std::uint32_t column = 0;
    Kind kind = Kind::end;
    Owner owner = Owner::library;
    Meaning meaning = Meaning::unknown;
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
    /// A word whose parentheses are no parameter list.
    bool takes_operand() const;
    bool is_builtin_type() const;
    /// A word that may stand among those of a type without being one, such as `const` or `device`.
    bool is_qualifier() const;
    bool is_keyword() const;
    bool names_type() const { return meaning >= Meaning::record; }
    bool may_be_librarys() const { return is_word() && owner <= Owner::either; }
};

/// Splits preprocessed text into tokens, which point into it. `>>` is two, as it may end two
/// templates, and a `#pragma` line is one.
std::vector<Token> lex(std::string_view text);

} // namespace kernlet::compiler::msl
