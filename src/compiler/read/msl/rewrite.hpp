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
    std::vector<Record> records;
    Target target = Target::cpu;
    bool checked = false;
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
void rewrite_initializers(Rewrite& rewrite);
/// Gives each function the built-in values that are declared at program scope. Says if any are.
bool rewrite_global_builtins(Rewrite& rewrite);
void rewrite_swizzles(Rewrite& rewrite);
/// Makes a scalar shift take its count modulo the width, and keeps a division from trapping.
void rewrite_integer_operators(Rewrite& rewrite);
/// Makes NaN convert to the integer 0.
void rewrite_conversions(Rewrite& rewrite);
/// Lets cuda copy between buffers and group memory in wide accesses.
void rewrite_copies(Rewrite& rewrite);
/// Makes `?:` work between half or bfloat and other numbers.
void rewrite_conditionals(Rewrite& rewrite);

void rewrite_address_spaces(Rewrite& rewrite);
/// Keeps one of the overloads that are the same once address spaces are gone.
void merge_overloads(Rewrite& rewrite);
bool is_address_space(const Tokens& tokens, std::size_t i);
/// The type before the `*`, if the token `i` is the address space of a pointer to a buffer.
std::optional<Range> buffer_pointee(const Tokens& tokens, std::size_t i);

/// Replaces pointers to buffers by a class that knows the buffer's bounds.
void rewrite_checked_pointers(Rewrite& rewrite);

/// Whether the word `i` may mean one of the library's functions in which lanes meet.
bool names_simd_function(const Tokens& tokens, std::size_t i);
/// Marks the way to each SIMD-group function, so that lanes on the CPU meet as they do on a GPU.
void mark_convergence(Rewrite& rewrite);

} // namespace kernlet::compiler::msl
