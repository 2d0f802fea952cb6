#include "compiler/read/msl/kernels.hpp"
#include "compiler/read/msl/rewrite.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::msl {

using Kind = Declaration::Kind;

bool rewrite_global_builtins(Rewrite& rewrite) {
    Tokens& tokens = rewrite.tokens;
    std::unordered_map<std::string_view, std::string> locals;
    for (const Declaration* declaration : rewrite.selection.declarations) {
        const Attribute* builtin = builtin_attribute(tokens, declaration->specifiers());
        if (declaration->kind == Kind::variable && builtin && !declaration->declarators.empty()) {
            const std::string_view name = tokens[declaration->declarators[0].name].text;
            tokens.insert_before(declaration->head, "extern");
            locals[name] = fmt::format("const auto {} = "
                                       "__kl::builtin_value<decltype(::kernlet::msl::{}{})>(::"
                                       "kernlet::execution::current_thread().{});",
                                       name, declaration->scope, name, builtin->name);
        }
    }
    rewrite.for_each_declaration([&](const Declaration& function) {
        if (locals.empty() || function.kind != Kind::function || function.body == none) {
            return;
        }
        Names hidden;
        for (const Range parameter : tokens.split(tokens.inside(function.parameters))) {
            hidden.insert(tokens[declarator_name(tokens, parameter)].text);
        }
        std::string prologue;
        for (const Token& token : tokens[tokens.inside(function.body)]) {
            if (token.owner != Token::Owner::local && locals.contains(token.text) &&
                hidden.insert(token.text).second) {
                prologue += locals[token.text];
            }
        }
        if (!prologue.empty()) {
            tokens.wrap({function.body, function.range.end}, "{" + prologue, "}");
        }
    });
    return !locals.empty();
}

} // namespace kernlet::compiler::msl
