#pragma once

#include "compiler/debugging.hpp"
#include "compiler/read/source/preprocess.hpp"
#include "core/program.hpp"

#include <string>
#include <vector>

namespace kernlet::compiler::msl {

/// The names of the kernel functions, `host_name` instantiations included.
std::vector<std::string> entries(const Preprocessed& source);

/// One kernel as C++.
struct Rewritten {
    /// A translation unit that includes nothing.
    std::string text;
    /// Its entry, the limits on its groups, and its bindings without their types.
    Program program;
    /// The source, with a line more if the entry has instantiated a template.
    std::shared_ptr<const Preprocessed> source;
    /// Where the kernel's name stands there.
    std::uint32_t line = 0;
    /// For clang's log, in terms of the user's source.
    std::function<CompileError(std::string_view log)> explain;
};

/// Rewrites the kernel `options.entry`. That is one of `entries`, a kernel template with its
/// arguments, or empty for the only kernel.
Rewritten rewrite(const Preprocessed& source, const KernelOptions& options, const Checks& checks);

} // namespace kernlet::compiler::msl
