// See library/shifts.h for what a shift becomes, and why.

#include "compiler/msl/rewrite.hpp"

#include <cstdlib>

namespace kernlet::shader::msl {
namespace {

/// Whether the count that starts at the token `i` is a literal that every type can be shifted by.
bool is_small_literal(const Tokens& tokens, std::size_t i) {
    return tokens[i].kind == Token::Kind::number &&
           !tokens[i + 1].is_any({"+", "-", "*", "/", "%"}) &&
           std::strtoul(std::string(tokens[i].text).c_str(), nullptr, 0) < 32;
}

bool is_right_shift(const Tokens& tokens, std::size_t last) {
    const auto is_greater = [](const Token& token) {
        return token.is(">") && token.partner == none;
    };
    const Token& after = tokens[last + 1];
    return is_greater(tokens[last - 1]) && is_greater(tokens[last]) && !tokens[last].spaced &&
           (after.kind != Token::Kind::symbol || after.is_any({"(", "-", "~"}));
}

} // namespace

void rewrite_shifts(Rewrite& rewrite) {
    Tokens& tokens = rewrite.tokens;
    rewrite.for_each_token([&](std::size_t i) {
        const Token& token = tokens[i];
        const bool right = is_right_shift(tokens, i);
        if ((!right && !token.is_any({"<<", "<<=", ">>="})) || is_small_literal(tokens, i + 1) ||
            tokens[i - (right ? 2 : 1)].is("operator")) {
            return;
        }
        rewrite.selection.words.insert("__kl::shift");
        // On the next token, since an edit would part the two halves of `>>`.
        tokens.insert_before(i + 1, right            ? "__kl::shift() >>"
                                    : token.is("<<") ? "__kl::shift() <<"
                                                     : "__kl::shift() =");
    });
}

} // namespace kernlet::shader::msl
