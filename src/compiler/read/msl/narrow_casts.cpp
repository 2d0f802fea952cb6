// clang has no cast between half and bfloat, so one that may be such goes through `__kl::via<T>`.
// That is float for those two, and else T itself.

#include "compiler/read/msl/library.hpp"
#include "compiler/read/msl/rewrite.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::msl {
namespace {

/// Whether these tokens are a name that may stand for either.
bool may_be_narrow(const Tokens& tokens, Range type) {
    const Token& name = tokens[type.end - 1];
    const bool is_alone = type.end == type.begin + (tokens[type.begin].is("const") ? 2 : 1);
    return is_alone &&
           (name.owner == Token::Owner::library ? name.is_any({"half", "bfloat"})
                                                : name.meaning == Token::Meaning::alias);
}

/// Whether these tokens are surely one expression, and no parameter.
bool is_expression(const Tokens& tokens, Range range) {
    const Token &first = tokens[range.begin], &last = tokens[range.end - 1];
    return !range.empty() && !first.is("{") && !first.is_qualifier() && !last.names_type() &&
           !last.is_builtin_type() && !last.is_any({"...", "*", "&"}) &&
           last.declaration != range.end - 1 && tokens.find(range, {","}) == none;
}

void rewrite_cast(Tokens& tokens, std::size_t open) {
    const Range inside = tokens.inside(open);
    const Token &before = tokens[open - 1], &after = tokens[inside.end + 1];
    if (may_be_narrow(tokens, inside)) {
        const bool after_cast =
            before.is(")") && starts_operand(tokens, before.partner) &&
            (tokens[open - 2].names_type() || tokens[open - 2].is_builtin_type());
        if ((after_cast || starts_operand(tokens, open) || ends_condition(tokens, open - 1)) &&
            (after.is_word() || after.is_any({"(", "-", "+", "*", "::"}))) {
            tokens.insert_after(inside.end,
                                fmt::format("(__kl::via<{}>)", tokens.spelling(inside)));
        }
        return;
    }
    const bool named = before.is(">") && tokens[before.partner - 1].is("static_cast");
    const Range type = named ? tokens.inside(before.partner) : Range{open - 1, open};
    // `T (*f)(int)` and `T (x) = 1` are declarations.
    const bool declares = !named && (after.is_any({"(", "[", "="}) ||
                                     tokens[open - 2].is_any({";", "{", "}", "operator", "::"}));
    if (!declares && may_be_narrow(tokens, type) && is_expression(tokens, inside)) {
        tokens.insert_after(open,
                            fmt::format("static_cast<__kl::via<{}>>(", tokens.spelling(type)));
        tokens.insert_after(inside.end - 1, ")");
    }
}

} // namespace

void rewrite_narrow_casts(Rewrite& rewrite) {
    const auto names = [&](std::string_view type) {
        return std::ranges::any_of(rewrite.selection.words, [&](std::string_view word) {
            return word.find(type) != none && (is_library_type(word) || is_library_name(word));
        });
    };
    if (names("half") && names("bfloat")) {
        rewrite.for_each_token([&](std::size_t i) {
            if (rewrite.tokens[i].is("(")) {
                rewrite_cast(rewrite.tokens, i);
            }
        });
    }
}

} // namespace kernlet::compiler::msl
