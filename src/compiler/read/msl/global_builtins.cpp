#include "compiler/read/msl/kernels.hpp"
#include "compiler/read/msl/rewrite.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::msl {

void rewrite_global_builtins(Rewrite& rewrite) {
    Tokens& tokens = rewrite.tokens;
    for (const Declaration* declaration : rewrite.selection.declarations) {
        const Attribute* builtin = builtin_attribute(tokens, declaration->specifiers());
        if (declaration->kind == Declaration::Kind::variable && builtin &&
            !declaration->declarators.empty()) {
            const std::size_t name = declaration->declarators[0].name;
            tokens.insert_after(
                name, fmt::format("= __kl::builtin_value<decltype({})>(__kl::built_in::{})",
                                  tokens[name].text, builtin->name));
        }
    }
}

} // namespace kernlet::compiler::msl
