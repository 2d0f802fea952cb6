#pragma once

#include "core/program.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace kernlet::backend::cpu {

/// The host's C++ compiler.
class Compiler {
  public:
    struct Output {
        std::string shared_object;
        /// The sum of all its functions' frames: enough for any chain of calls without recursion.
        std::uint64_t stack_size = 0;
    };

    /// CXX, else clang++, else g++. With none, throws a DeviceError that says what to install.
    static Compiler find();

    /// Changes when the compiler or its flags do. Working it out starts no process.
    const std::string& identity() const { return identity_; }
    const std::string& name() const { return name_; }
    Output compile(const compiler::Program& program) const;

  private:
    explicit Compiler(std::vector<std::string> command);

    std::vector<std::string> command_;
    std::string identity_, name_;
    bool gnu_ = false;
};

} // namespace kernlet::backend::cpu
