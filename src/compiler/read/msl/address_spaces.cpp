#include "compiler/read/msl/rewrite.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::msl {
namespace {

using Kind = Declaration::Kind;

/// The first token of the statement that the specifier `i` helps to begin, or none.
std::size_t statement_of(const Tokens& tokens, std::size_t i) {
    std::size_t begin = type_around(tokens, i).begin;
    begin -= tokens[begin - 1].is_any({"static", "typedef"}) ? 1 : 0;
    if (tokens[begin - 1].is(")") && tokens[tokens[begin - 1].partner - 1].is("alignas")) {
        begin = tokens[begin - 1].partner - 1;
    }
    const Token& before = tokens[begin - 1];
    if (before.is("=") && tokens[begin - 3].is("using")) {
        return begin - 3;
    }
    const bool starts = before.kind == Token::Kind::end || before.kind == Token::Kind::pragma ||
                        before.is_any({";", "{", "}", ":"});
    return starts ? begin : none;
}

/// Gives a `threadgroup` variable its storage. Returns the end of its declaration.
std::size_t share_variable(Tokens& tokens, std::size_t keyword, Range statement) {
    const Declaration declaration = parse_declaration(tokens, statement);
    const auto is_pointer = [&](const Declaration::Declarator& declarator) {
        return tokens[tokens.find(declarator.range, {"*", "&", "{", "["})].is_any({"*", "&"}) &&
               (declaration.kind == Kind::alias ||
                tokens.find(declarator.range, {"*", "&"}) < declarator.name);
    };
    if (std::ranges::all_of(declaration.declarators, is_pointer)) {
        return std::min(declaration.range.end, declaration.body);
    }
    if (declaration.kind == Kind::alias) {
        throw tokens.error(keyword, "an alias of a threadgroup type is not supported. Write "
                                    "'threadgroup' where the variable is declared.");
    }
    if (std::ranges::any_of(declaration.declarators, is_pointer)) {
        throw tokens.error(keyword, "declare threadgroup variables and pointers separately");
    }
    tokens.replace(keyword, "");
    if (tokens[statement.begin].is("static")) {
        tokens.replace(statement.begin, "");
    }
    tokens.insert_before(tokens[statement.begin].is("alignas") ? keyword : statement.begin,
                         "static __attribute__((section(\"threadgroup\")))");
    const bool has_array = tokens[tokens.find(declaration.range, {"[", "="})].is("[");
    for (const auto& [name, range] : declaration.declarators) {
        const std::size_t initializer = tokens.find({name, range.end}, {"=", "{"});
        if (initializer != none && (has_array || declaration.declarators.size() > 1)) {
            throw tokens.error(name, "an initializer is supported only on a single threadgroup "
                                     "variable that is no array. Assign to it instead.");
        }
        if (initializer != none) {
            tokens.insert_before(initializer, fmt::format("; {}{}", tokens[name].text,
                                                          tokens[initializer].is("{") ? " =" : ""));
        }
    }
    return declaration.range.end;
}

/// Whether the specifiers around the token `i` have a `const`, which C++ allows only once.
bool is_const_already(const Tokens& tokens, std::size_t i) {
    const Range type = type_around(tokens, i);
    const auto beyond = [&](std::size_t edge, std::size_t further) {
        return tokens[edge].is_any({"constexpr", "static"}) && tokens[further].is("const");
    };
    return tokens.find(type, {"const"}) != none || beyond(type.end, type.end + 1) ||
           beyond(type.begin - 1, type.begin - 2);
}

/// `constant` on a constructor names where the object lives, and on a static member it must make
/// the initializer legal.
void rewrite_members(Tokens& tokens, const Record& record) {
    for (const Declaration& member : record.members) {
        if (member.kind == Kind::function && member.name != none &&
            tokens[member.name].is(tokens[record.name].text)) {
            const Range after{tokens.next(member.parameters),
                              std::min(member.body, member.range.end)};
            if (const std::size_t i = tokens.find(after, {"constant"}); i != none) {
                tokens.replace(i, "");
            }
        } else if (member.kind == Kind::variable) {
            const auto has = [&](std::string_view word) {
                return tokens.find(member.range, {word}) != none;
            };
            if (has("static") && has("constant") && has("=") && !has("constexpr")) {
                tokens.insert_before(member.head, "constexpr");
            }
        }
    }
}

} // namespace

bool is_address_space(const Tokens& tokens, std::size_t i) {
    return tokens[i].is_word() &&
           tokens[i].is_any({"device", "constant", "thread", "threadgroup"}) &&
           !tokens[i - 1].is_any({"::", ".", "->"});
}

void rewrite_address_spaces(Rewrite& rewrite) {
    Tokens& tokens = rewrite.tokens;
    std::size_t declared_until = 0;
    rewrite.for_each_token([&](std::size_t i) {
        if (tokens[i].is("coherent") && tokens[i + 1].partner == i + 3 && tokens[i + 4].is_word()) {
            tokens.erase({i, tokens.next(i + 1)});
        } else if (tokens[i].is("coherent") && tokens[i + 1].is_qualifier()) {
            tokens.replace(i, "");
        }
        if (!is_address_space(tokens, i)) {
            return;
        }
        const bool adds_const = tokens[i].is("constant") && !is_const_already(tokens, i);
        tokens.replace(i, adds_const ? "const" : "");
        if (tokens[i].is("threadgroup") && i >= declared_until) {
            if (const std::size_t begin = statement_of(tokens, i); begin != none) {
                declared_until = share_variable(tokens, i, {begin, tokens.size()});
            }
        }
    });
    for (const Record& record : rewrite.records) {
        rewrite_members(tokens, record);
    }
}

} // namespace kernlet::compiler::msl
