// The braces that Apple's compiler reads as C does.

#include "compiler/read/msl/library.hpp"
#include "compiler/read/msl/rewrite.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::msl {
namespace {

bool is_zero(const Token& token) {
    return token.kind == Token::Kind::number && token.text.find_first_not_of("0.fFhHuUlLx") == none;
}

bool is_vector_type(const Token& token) {
    return matches(token.text, "*2 *3 *4") &&
           Token{token.text.substr(0, token.text.size() - 1)}.is_any(
               {"float", "half", "bfloat", "char", "uchar", "short", "ushort", "int", "uint",
                "long", "ulong"});
}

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

void pad_vectors(Rewrite& rewrite) {
    rewrite.for_each_token([&](std::size_t i) {
        if (rewrite.tokens[i].is("{")) {
            pad_vector(rewrite.tokens, i);
        }
    });
}

} // namespace kernlet::compiler::msl
