// The braces that Apple's compiler reads as C does. See also library/dialect.h.

#include "compiler/read/msl/library.hpp"
#include "compiler/read/msl/rewrite.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::msl {
namespace {

/// `(float2){1, 2}` is C, which NVRTC does not take.
void rewrite_compound_literal(Tokens& tokens, std::size_t open) {
    const std::size_t close = tokens[open].partner;
    if (tokens[close + 1].is("{") && tokens[open + 1].is_word() && starts_operand(tokens, open) &&
        !tokens[open - 2].is("operator") && !tokens[open - 3].is("operator") &&
        type_around(tokens, open + 1).end == close) {
        tokens.replace(open, "__kl::same<");
        tokens.replace(close, ">");
    }
}

bool is_zero(const Token& token) {
    return token.kind == Token::Kind::number && token.text.find_first_not_of("0.fFhHuUlLx") == none;
}

/// `{[0 ... N] = 0}`, which only clang takes.
bool is_range_of_zeros(const Tokens& tokens, std::size_t open) {
    const std::size_t equals = tokens.next(open + 1);
    const Token& value = tokens[equals + 1];
    return tokens[open + 1].is("[") && tokens[equals].is("=") &&
           tokens[open].partner == equals + 2 && is_zero(value);
}

/// In a function, `T a[N] = {[0 ... N - 1] = value};` becomes a loop.
void rewrite_range(Tokens& tokens, std::size_t open) {
    const std::size_t dots = tokens.find(tokens.inside(open + 1), {"..."});
    const std::size_t name = tokens[open - 2].partner - 1;
    const std::size_t close = tokens[open].partner;
    if (dots == none || !tokens[open - 2].is("]") || !tokens[name].is_word() ||
        !tokens[close + 1].is(";") || tokens.split(tokens.inside(open)).size() != 1 ||
        tokens.find(type_around(tokens, name), {"const", "constant"}) != none) {
        return;
    }
    tokens.replace(open, "{}; for (int __i =");
    tokens.replace(open + 1, "");
    tokens.replace(dots, "; __i <=");
    tokens.replace(tokens[open + 1].partner, fmt::format("; ++__i) {}[__i]", tokens[name].text));
    tokens.replace(close, "");
}

/// NVRTC lacks `{.a = 1, .b = 2}` in C++17. It becomes a list of assignments.
void rewrite_designators(Tokens& tokens, std::size_t open, bool in_function) {
    const Range inside = tokens.inside(open);
    tokens.replace(open,
                   fmt::format("(__kl::designated([{}](auto& __value) {{", in_function ? "&" : ""));
    for (const Range item : tokens.split(inside)) {
        tokens.insert_before(item.begin, "__value");
    }
    tokens.replace(inside.end, "; }))");
    if (tokens[inside.end - 1].is(",")) {
        tokens.replace(inside.end - 1, "");
    }
}

bool is_vector_type(const Token& token) {
    return matches(token.text, "*2 *3 *4") &&
           Token{token.text.substr(0, token.text.size() - 1)}.is_any(
               {"float", "half", "bfloat", "char", "uchar", "short", "ushort", "int", "uint",
                "long", "ulong"});
}

/// In `uint4 v = {1, 2, 3}` the lanes that are left out are zero.
void pad_vector(Tokens& tokens, std::size_t open) {
    const std::size_t name = open - (tokens[open - 1].is("=") ? 2 : 1);
    const Token& type = tokens[is_vector_type(tokens[name]) ? name : name - 1];
    if (!is_vector_type(type) || !tokens[name].is_word() ||
        tokens.find(tokens.inside(open), {";"}) != none) {
        return;
    }
    const std::vector<Range> items = tokens.split(tokens.inside(open));
    if (items.size() > 1 && std::ssize(items) < type.text.back() - '0') {
        tokens.insert_after(open, "__kl::padded(),");
    } else if (const Token& only = tokens[open + 1]; tokens[open].partner == open + 2 &&
                                                     only.kind == Token::Kind::number &&
                                                     !is_zero(only)) {
        throw tokens.error(open, fmt::format("one number in braces may mean the first lane or all "
                                             "of them. Write {}({}) or list the lanes.",
                                             type.text, only.text));
    }
}

} // namespace

void rewrite_initializers(Rewrite& rewrite) {
    Tokens& tokens = rewrite.tokens;
    for (const Declaration* declaration : rewrite.selection.declarations) {
        for (std::size_t i = declaration->head; i < declaration->range.end; ++i) {
            const bool brace = tokens[i].is("{");
            if (tokens[i].is("(")) {
                rewrite_compound_literal(tokens, i);
            } else if (brace && tokens[i + 1].is(".") && rewrite.target == Target::cuda) {
                rewrite_designators(tokens, i, declaration->body != none);
            } else if (brace && is_range_of_zeros(tokens, i)) {
                tokens.erase(tokens.inside(i));
            } else if (brace && tokens[i + 1].is("[") &&
                       declaration->kind == Declaration::Kind::function) {
                rewrite_range(tokens, i);
            } else if (brace) {
                pad_vector(tokens, i);
            }
        }
    }
}

} // namespace kernlet::compiler::msl
