#pragma once

#include "core/program.hpp"

#include <cstdint>
#include <string>

namespace kernlet::backend::cpu {

/// Turns a program's code into an object file for this processor. Only `compile` looks for clang.
class Compiler {
  public:
    struct Output {
        std::string object_file;
        /// The sum of all its functions' frames: enough for any chain of calls without recursion.
        std::uint64_t stack_size = 0;
    };

    /// Changes with the flags and the pinned version, but not with which clang is found, if any.
    std::string identity() const;
    /// The code may call only what `library_function` has.
    Output compile(const compiler::Program& program) const;
};

} // namespace kernlet::backend::cpu
