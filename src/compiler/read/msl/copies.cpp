// See metal/wide_access.h for what a copy through cast pointers becomes, and why.

#include "compiler/read/msl/rewrite.hpp"

namespace kernlet::compiler::msl {
namespace {

/// The end of an operand such as `*(device T*)p`, `*(device T*)(p + 1)` or `*((device T*)p)` that
/// starts at the token `i`, where the pointer is to a buffer or to group memory. Otherwise none.
std::size_t end_of_cast_access(const Tokens& tokens, std::size_t i) {
    const std::size_t cast =
        i + (tokens[i + 1].is("reinterpret_cast") || tokens[i + 2].is("(") ? 2 : 1);
    if (!tokens[i].is("*") || !tokens[cast].is_any({"(", "<"}) || tokens[cast].partner == none ||
        tokens.find(tokens.inside(cast), {"device", "threadgroup"}) == none) {
        return none;
    }
    return tokens[i + 2].is("(") ? tokens.next(i + 1) : tokens.next(tokens.next(cast));
}

} // namespace

void rewrite_copies(Rewrite& rewrite) {
    Tokens& tokens = rewrite.tokens;
    rewrite.for_each_token([&](std::size_t i) {
        if (!tokens[i].is("*") ||
            !(tokens[i - 1].is_any({";", "{", "}", "else"}) || ends_condition(tokens, i - 1))) {
            return;
        }
        const std::size_t equals = end_of_cast_access(tokens, i);
        const std::size_t end =
            tokens[equals].is("=") ? end_of_cast_access(tokens, equals + 1) : none;
        if (tokens[end].is(";")) {
            tokens.wrap({i, end}, "__kl::copy(", ")");
            tokens.replace(equals, ",");
            rewrite.selection.words.insert("__kl::copy");
        }
    });
}

} // namespace kernlet::compiler::msl
