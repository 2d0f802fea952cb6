#pragma once

#include "compiler/read/source/preprocess.hpp"
#include "core/program.hpp"
#include "core/sites.hpp"

/// What `debug` and printing need in every language.
namespace kernlet::compiler {

/// An empty table, with the checks that `options` ask for. Throws if the target cannot make one.
/// `source` is null for SPIR-V, whose lines are the user's already.
std::shared_ptr<Sites> new_sites(const KernelOptions& options, const Environment& environment,
                                 Language language, const std::string& file,
                                 const Preprocessed* source);

/// In SPIR-V, `debugAssert(c)` is a printing call with this format and one bool.
inline constexpr std::string_view assertion_format = "assert";

/// A thread stores to this variable before a `return` that is not its function's last statement.
inline constexpr std::string_view early_return_mark = "kernlet.returned";

/// What a literal in double quotes, with C's escapes, stands for.
std::string string_value(std::string_view literal);

/// The directive that gives the next line of C++ this place, for a debugger.
std::string line_directive(const std::string& file, std::uint32_t line);

} // namespace kernlet::compiler
