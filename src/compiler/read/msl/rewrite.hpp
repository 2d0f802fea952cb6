#pragma once

#include "compiler/read/msl/module.hpp"
#include "core/program.hpp"

namespace kernlet::compiler::msl {

/// What the passes that turn MSL into C++ work on. Each reads the selected tokens once and leaves
/// edits. Where two wrap the same tokens, the later pass goes outside.
struct Rewrite {
    Module& module;
    Tokens& tokens;
    Selection selection;
    /// Every record in the selection, nested and local ones too, in the order of the file.
    std::vector<Record> records{};

    /// The passes' `#define` lines for the library.
    std::string macros{};

    /// Calls `visit` with the index of each selected token.
    template <class Visit> void for_each_token(Visit visit) const {
        for (const Declaration* declaration : selection.declarations) {
            for (std::size_t i = declaration->range.begin; i < declaration->range.end; ++i) {
                visit(i);
            }
        }
    }
    /// Calls `visit` with each selected declaration outside a function, and each member of a
    /// record.
    template <class Visit> void for_each_declaration(Visit visit) const {
        for (const Declaration* declaration : selection.declarations) {
            visit(*declaration);
        }
        for (const Record& record : records) {
            std::ranges::for_each(record.members, visit);
        }
    }
};

/// Throws a CompileError that names the first feature of Metal that kernlet lacks.
void refuse_unsupported(const Rewrite& rewrite);

/// Literals, pragmas, function qualifiers, `::` and what only Apple's compiler accepts.
void rewrite_dialect(Rewrite& rewrite);
/// For the checker, which lets a thread that has returned skip barriers.
void mark_returns(Rewrite& rewrite);
/// In `uint4 v = {1, 2, 3}` the lanes that are left out are zero.
void pad_vectors(Rewrite& rewrite);
/// Gives their values to the built-ins that are declared at program scope.
void rewrite_global_builtins(Rewrite& rewrite);
void rewrite_swizzles(Rewrite& rewrite);
void rewrite_narrow_casts(Rewrite& rewrite);

void rewrite_address_spaces(Rewrite& rewrite);
/// Keeps one of the overloads that are the same once address spaces are gone.
void merge_overloads(Rewrite& rewrite);
bool is_address_space(const Tokens& tokens, std::size_t i);

} // namespace kernlet::compiler::msl
