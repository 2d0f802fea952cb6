#include "backends/cpu/pipeline.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::backend::cpu {
namespace {

/// Well inside platform::Stack::kernels.
constexpr std::uint64_t max_stack_size = 1 << 20;
/// Below this, helpers cost more than they save.
constexpr double seconds_worth_sharing = 20e-6;

void check_limits(const compiler::Program& program, const Compiler::Output& output) {
    if (output.stack_size > max_stack_size) {
        throw CompileError(fmt::format("{}: its local variables take {} bytes a thread, but the "
                                       "limit on cpu is {}. Move large arrays to a buffer.",
                                       program.entry, output.stack_size, max_stack_size));
    }
}

} // namespace

CpuPipeline::CpuPipeline(const Compiler& compiler, const compiler::Program& program,
                         std::string& binary)
    : runs_rows_(program.runs_rows), group_memory_(program.group_memory) {
    if (binary.empty()) {
        Compiler::Output output = compiler.compile(program);
        check_limits(program, output);
        binary = std::move(output.object_file);
    }
    row_ = code_.emplace(binary, "kernlet_row", program.has_checks()).function<Row>();
    read_slots(program);
    if (program.has_checks()) {
        const std::size_t hidden = program.sites->hidden_bindings();
        checked_ = {program.sites, block_size(), group_memory_,
                    hidden == 0 ? 0 : program.slots[program.bindings.size() - hidden].offset};
    }
    max_groups = native_environment(compiler::Target::cpu).limits.max_groups;
}

void CpuPipeline::run_groups(const execution::Grid& block, Worker& worker, std::uint64_t begin,
                             std::uint64_t end) const {
    run_rows(row_, runs_rows_, {&block, begin, end}, worker.scratch(group_memory_), nullptr);
}

void CpuPipeline::run(const execution::Grid& block, Worker& worker, ThreadPool& pool) {
    const execution::Index3 groups = block.groups;
    // No launch could finish 2^63 groups, but it must not seem to.
    const auto count =
        std::uint64_t(std::min(__uint128_t(groups.x) * groups.y * groups.z, __uint128_t(1) << 63));
    if (count == 0) {
        return;
    }
    if (checked_) {
        return checked_->launch(
            block, count, worker, pool,
            [&](const execution::Grid& own, std::uint8_t* memory, std::uint64_t group,
                Checker& checker) {
                run_rows(row_, runs_rows_, {&own, group, group + 1}, memory, &checker);
            });
    }
    if (count == 1 || pool.threads() == 1) {
        return run_groups(block, worker, 0, count);
    }
    const auto timed = [&](std::uint64_t work, const auto& action) {
        const auto start = Clock::now();
        action();
        seconds_per_group_ = std::chrono::duration<double>(Clock::now() - start).count() / work;
    };
    // The arguments may have made the kernel slower since, so a short launch tests a sample first.
    std::uint64_t done = 0;
    if (seconds_per_group_ * count < seconds_worth_sharing) {
        done = (count + 15) / 16;
        timed(done, [&] { run_groups(block, worker, 0, done); });
    }
    const std::uint64_t rest = count - done;
    if (seconds_per_group_ * rest < seconds_worth_sharing) {
        return run_groups(block, worker, done, count);
    }
    timed(rest, [&] {
        pool.share(worker, done, count,
                   [&](Worker& helper, std::uint64_t begin, std::uint64_t end) {
                       run_groups(block, helper, begin, end);
                   });
    });
}

} // namespace kernlet::backend::cpu
