#pragma once

#include "compiler/read/source/preprocess.hpp"
#include "core/program.hpp"
#include "core/sites.hpp"

/// What `debug` and printing need in every language.
namespace kernlet::compiler {

/// Those that `options` ask for. Throws if the target cannot make one.
Checks checks_for(const KernelOptions& options, const Environment& environment, Language language,
                  const std::string& file);

/// An empty table, with those checks.
/// `source` is null for SPIR-V, whose lines are the user's already.
std::shared_ptr<Sites> new_sites(const KernelOptions& options, const Environment& environment,
                                 Language language, const std::string& file,
                                 const Preprocessed* source);

/// In SPIR-V, `debugAssert(c)` is a printing call with this format and one bool.
inline constexpr std::string_view assertion_format = "assert";

/// An instruction of this set reports a fault. Its number is the execution::FaultKind, and its
/// operands are whether it has happened, a string, an index and a length.
inline constexpr const char* check_set = "NonSemantic.kernlet.Check";

/// A thread stores to this variable before a `return` that is not its function's last statement.
inline constexpr std::string_view early_return_mark = "kernlet.returned";

/// The function by which a thread sends the fault that it has kept.
inline constexpr std::string_view reporting_function = "kernlet.report";

/// Whether group memory and a thread's own variables start as zeros.
inline bool zeroes_variables(Language language) {
    return language == Language::wgsl || language == Language::glsl;
}

/// What a literal in double quotes, with C's escapes, stands for.
std::string string_value(std::string_view literal);

} // namespace kernlet::compiler
