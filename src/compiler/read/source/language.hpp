#pragma once

#include <kernlet/source.hpp>

#include <string>

namespace kernlet::compiler {

/// The language that `options` names, else that of the file's suffix, else that of the text.
/// Throws CompileError for what is no shader at all, such as a file's name passed as text.
Language language_of(const Source& source, const KernelOptions& options);

/// How errors name a source.
std::string name_of(const Source& source);

} // namespace kernlet::compiler
