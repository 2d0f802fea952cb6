#pragma once

#include "backends/common/native.hpp"
#include "backends/cuda/compiler.hpp"
#include "backends/cuda/context.hpp"

namespace kernlet::backend::cuda {

/// The kernel of a cubin, loaded.
struct Function {
    Function(const Context& context, const char* image);

    Owned<ModuleHandle> module;
    FunctionHandle handle = nullptr;
};

/// A launch as the driver takes it, for a stream or a graph.
struct KernelCall {
    KernelCall() {} // NOLINT(modernize-use-equals-default): `block` is too large to zero
    KernelCall(const KernelCall&) = delete;
    KernelCall& operator=(const KernelCall&) = delete;

    alignas(execution::Grid) std::byte block[NativePipeline::max_block_size];
    void* parameter = block;
    KernelNode node{.parameters = &parameter};
    /// Two small launches in a row may overlap: the second starts, and waits on the device for
    /// the first to end (see cuda/launch.h). Larger ones gain nothing, and blocks that start early
    /// would crowd onto whichever multiprocessors are free first.
    bool may_overlap = false;
};

class CudaPipeline final : public NativePipeline {
  public:
    /// As Backend::build.
    CudaPipeline(const Context& context, Compiler& compiler, const shader::Program& program,
                 std::string& binary);

    /// The context must be current.
    void prepare(const Launch& launch, KernelCall& call);

  private:
    /// The same kernel with a loop over groups, for what the direct form cannot do.
    /// Few kernels need it, so it is compiled at first use.
    FunctionHandle looping();
    bool needs_looping(const Launch& launch) const;

    const Context& context_;
    Compiler& compiler_;
    Function direct_;
    shader::Program source_;
    bool checks_lengths_;
    std::mutex mutex_;
    std::optional<Function> looping_;
};

} // namespace kernlet::backend::cuda
