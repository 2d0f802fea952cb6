#pragma once

#include "backends/common/native.hpp"

namespace kernlet::backend::cuda {

/// The kernel of a cubin or of PTX, loaded.
struct Function {
    Function(const Context& context, const compiler::Program& program, const char* image);

    Owned<ModuleHandle> module;
    FunctionHandle handle = nullptr;

    /// The bytes of group memory that its own variables leave.
    std::uint64_t free_group_memory = 0;
    std::uint64_t local_size = 0;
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
    /// the first to end (flat code's `overlap`). Larger ones gain nothing, and blocks that start
    /// early would crowd onto whichever multiprocessors are free first.
    bool may_overlap = false;
};

class CudaPipeline final : public NativePipeline {
  public:
    /// As Backend::build.
    CudaPipeline(const Context& context, const compiler::Program& program, std::string& binary);

    /// The context must be current.
    void prepare(const Launch& launch, KernelCall& call);

  private:
    /// The same kernel with a loop over groups, for what the direct form cannot do. Few kernels
    /// need it, so it waits for first use.
    FunctionHandle looping_form();
    bool needs_looping(const Launch& launch) const;

    const Context& context_;

    Function direct_;
    compiler::Program source_;
    std::uint64_t own_group_memory_;
    /// Whether its code waits for the last launch.
    bool can_overlap_;

    std::mutex mutex_;
    std::optional<Function> looping_;
};

} // namespace kernlet::backend::cuda
