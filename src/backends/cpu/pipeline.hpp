#pragma once

#include "backends/common/native.hpp"
#include "backends/cpu/checked_launch.hpp"
#include "backends/cpu/compiler.hpp"
#include "backends/cpu/loaded_code.hpp"
#include "backends/cpu/row.hpp"
#include "backends/cpu/thread_pool.hpp"

namespace kernlet::backend::cpu {

/// A kernel as loaded code.
class CpuPipeline final : public NativePipeline {
  public:
    /// As Backend::build.
    CpuPipeline(const Compiler& compiler, const compiler::Program& program, std::string& binary);

    /// Runs the launch that `pack` wrote. Only the queue's thread calls it.
    void run(const execution::Grid& block, Worker& worker, ThreadPool& pool);

  private:
    void run_groups(const execution::Grid& block, Worker& worker, std::uint64_t begin,
                    std::uint64_t end) const;

    std::optional<LoadedCode> code_;
    std::optional<CheckedKernel> checked_;

    Row* row_ = nullptr;
    bool runs_rows_ = false;
    std::uint64_t group_memory_ = 0;

    /// From the last launch. The first is taken to be slow.
    double seconds_per_group_ = 1;
};

} // namespace kernlet::backend::cpu
