#pragma once

#include "backends/common/native.hpp"
#include "backends/cuda/compiler.hpp"
#include "backends/cuda/context.hpp"

#include <map>

namespace kernlet::backend::cuda {

/// The kernel of a cubin, loaded.
struct Function {
    Function(const Context& context, const char* image);

    Owned<ModuleHandle> module;
    FunctionHandle handle = nullptr;
    /// The most threads in a block for which its registers suffice.
    std::uint64_t max_threads = 0;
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
    /// the first to end (see cuda/grid.h). Larger ones gain nothing, and blocks that start early
    /// would crowd onto whichever multiprocessors are free first.
    bool may_overlap = false;
};

class CudaPipeline final : public NativePipeline {
  public:
    /// As Backend::build.
    CudaPipeline(const Context& context, Compiler& compiler, const compiler::Program& program,
                 std::string& binary);

    /// The context must be current.
    void prepare(const Launch& launch, KernelCall& call);

  private:
    /// The same kernel for what the direct form cannot do: with a loop over groups, or with few
    /// enough registers for `threads` in a block. Few kernels need one, so it waits for first use.
    FunctionHandle other_form(bool looping, std::uint64_t threads);
    bool needs_looping(const Launch& launch) const;

    const Context& context_;
    Compiler& compiler_;
    Function direct_;
    compiler::Program source_;
    /// A generated kernel's direct form counts elements in 31 bits.
    bool checks_lengths_;
    /// These two are the kernel's table `kernlet_block` (see cuda/launch.h).
    std::uint64_t own_group_memory_ = 0;
    bool whole_warps_ = false;
    std::mutex mutex_;
    /// By the compiler's option that makes each.
    std::map<std::string, Function> other_forms_;
};

} // namespace kernlet::backend::cuda
