#pragma once

#include "backends/cuda/pipeline.hpp"

#include <atomic>

namespace kernlet::backend::cuda {

/// Does small copies with a kernel. The driver gives copies to other engines of the GPU, and a
/// hand-over between engines takes longer than moving a few pages.
class Copier {
  public:
    explicit Copier(const Context& context) : context_(context) {}

    /// Fills `call`, or returns false to leave the copy to the driver. From any thread.
    bool prepare(const Copy& copy, KernelCall& call);

  private:
    const Context& context_;
    std::atomic<unsigned> declined_ = 0;
    std::once_flag loaded_;
    std::optional<Function> function_;
};

} // namespace kernlet::backend::cuda
