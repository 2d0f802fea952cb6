#pragma once

#include "core/program.hpp"

#include <map>
#include <optional>
#include <string>
#include <vector>

/// Runs Slang's own compiler, in the program kernlet-slang.
namespace kernlet::compiler::slang {

struct Reply {
    bool succeeded = false;
    /// A line for each message, with tabs between its fields.
    std::string log;
    /// Those for compute. They are listed only if none was asked for.
    std::vector<std::string> entries;
    /// SPIR-V, if an entry point was asked for or there is only one.
    std::string code;
    /// Each path that Slang has tried, and the normalized text that it found there.
    std::map<std::string, std::optional<std::string>> files;
};

/// With no `environment`, it only lists the entry points. Throws CompileError if Slang is missing
/// or crashes.
Reply run(const Source& source, Language language, const KernelOptions& options,
          const Environment* environment);

} // namespace kernlet::compiler::slang
