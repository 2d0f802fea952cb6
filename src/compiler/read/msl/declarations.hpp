#pragma once

#include "compiler/read/msl/tokens.hpp"

namespace kernlet::compiler::msl {

/// The outline of one declaration. The parser knows no types, only the shapes that C++ allows;
/// what it cannot place is `other`, and is left for the compiler to judge.
struct Declaration {
    enum class Kind : std::uint8_t {
        other,
        function,
        variable, // also a field
        alias,
        record,
        enumeration,
        name_space,
        instantiation, // `template` without `<`
    };

    Kind kind = Kind::other;
    Range range;
    /// The first token after any `template <...>`.
    std::size_t head = none;
    /// The name of a function, record, enumeration or namespace. Operators have none.
    std::size_t name = none;
    /// A function's `(`, and the `{` of whatever has a body.
    std::size_t parameters = none;
    std::size_t body = none;
    /// The variables or aliases that it introduces, each with its initializer.
    struct Declarator {
        std::size_t name = none;
        Range range;
    };
    std::vector<Declarator> declarators;
    /// The enclosing namespaces: "outer::inner::".
    std::string scope;

    bool is_template() const { return head != range.begin; }
    /// From `head` up to the parameters, the body or the end.
    Range specifiers() const { return {head, std::min({parameters, body, range.end - 1})}; }
};

/// The declaration that starts `range`. It takes at least one token.
Declaration parse_declaration(const Tokens& tokens, Range range);
/// The declarations of one scope, without those nested in them.
std::vector<Declaration> parse_declarations(const Tokens& tokens, Range range);

/// The name in `const T* name[4] = value`, or none.
std::size_t declarator_name(const Tokens& tokens, Range declarator);

/// A struct, class or union with a body.
struct Record {
    std::size_t keyword = none;
    std::size_t name = none;
    std::size_t body = none;
    bool has_base = false;
    /// Whether its members count as those of the record around it.
    bool anonymous = false;
    std::vector<Declaration> members;
};

/// The record whose keyword is the token `i`, if it is defined there.
std::optional<Record> record_at(const Tokens& tokens, std::size_t i);

/// Whether an operand may start at the token `i`.
bool starts_operand(const Tokens& tokens, std::size_t i);

/// Whether the token `i` is the `)` after `if`, `for`, `while` or `switch`.
bool ends_condition(const Tokens& tokens, std::size_t i);

/// The first token of an operand such as `*p++` or `a[i].b` that ends before `end`, or none.
std::size_t operand_start(const Tokens& tokens, std::size_t end);

bool is_bit_field(const Tokens& tokens, const Declaration::Declarator& field);

/// Whether the token `i` is a `::` with no scope before it.
bool is_global_scope(const Tokens& tokens, std::size_t i);

/// The words, `::` and template arguments around the token `i` that together name a type.
Range type_around(const Tokens& tokens, std::size_t i);

} // namespace kernlet::compiler::msl
