#pragma once

#include <kernlet/source.hpp>

namespace kernlet::compiler {

/// Stands in for `__cplusplus`, which Wave always defines.
inline constexpr const char* cplusplus = "__kernlet_cplusplus";

/// The language's own macros for a shader with this text, and the user's, each as "NAME=text".
/// Throws CompileError.
std::vector<std::string> all_defines(Language language, std::string_view text,
                                     const KernelOptions& options);

} // namespace kernlet::compiler
