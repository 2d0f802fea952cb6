#pragma once

#include "backends/cuda/context.hpp"
#include "core/program.hpp"

#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace kernlet::backend::cuda {

/// The compiler of MSL, which is looked for and loaded only when a kernel needs it.
class Nvrtc {
  public:
    explicit Nvrtc(const Context& context);
    ~Nvrtc();

    static std::string identity();
    /// A cubin for the GPU. Throws CompileError, or as find_nvrtc does.
    std::string compile(const compiler::Program& program, std::vector<std::string> options = {});

  private:
    struct Library;
    const Library& library();

    const Context& context_;
    std::mutex mutex_;
    std::unique_ptr<Library> library_;
};

} // namespace kernlet::backend::cuda
