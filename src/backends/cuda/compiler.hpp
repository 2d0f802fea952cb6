#pragma once

#include "backends/cuda/context.hpp"
#include "core/program.hpp"

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace kernlet::backend::cuda {

/// NVRTC, which is loaded only when something has to be compiled.
class Compiler {
  public:
    /// Throws as find_nvrtc does.
    explicit Compiler(const Context& context);
    ~Compiler();

    std::string identity() const;
    /// A cubin for the GPU. Throws CompileError.
    std::string compile(const compiler::Program& program, std::vector<std::string> options = {});

  private:
    struct Library;
    const Library& library();

    const Context& context_;
    std::vector<std::filesystem::path> paths_;
    std::mutex mutex_;
    std::unique_ptr<Library> library_;
};

} // namespace kernlet::backend::cuda
