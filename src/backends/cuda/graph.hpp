#pragma once

#include "backends/cuda/pipeline.hpp"

namespace kernlet::backend::cuda {

/// A CUDA graph that is one chain of nodes.
class CudaGraph final : public Graph {
  public:
    CudaGraph(const Context& context, std::span<const Command> commands);

    ExecutableHandle handle() const { return executable_.get(); }

  private:
    Owned<ExecutableHandle> executable_;
};

} // namespace kernlet::backend::cuda
