#include "backends/cpu/pipeline.hpp"

#include "backends/cpu/checker.hpp"
#include "platform/elf.hpp"
#include "platform/shared_library.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace kernlet::backend::cpu {
namespace {

/// Well inside a host thread's own stack, on which kernels without barriers run.
constexpr std::uint64_t max_stack_size = 1 << 20;
/// Below this, helpers cost more than they save.
constexpr double seconds_worth_sharing = 20e-6;

void check_limits(const compiler::Program& program, const Compiler::Output& output) {
    if (output.stack_size > max_stack_size) {
        throw CompileError(fmt::format("{}: its local variables take {} bytes a thread, but the "
                                       "limit on cpu is {}. Move large arrays to a buffer.",
                                       program.entry, output.stack_size, max_stack_size));
    }
    // Other languages are checked in translation. The scheduler has a few variables there too.
    if (const std::uint64_t size = platform::thread_local_size(output.shared_object);
        program.language == Language::msl && size > cpu_group_memory + 512) {
        throw CompileError(fmt::format("{}: its threadgroup variables take about {} bytes, but the "
                                       "limit on cpu is {}. Move large arrays to a buffer.",
                                       program.entry, size, cpu_group_memory));
    }
}

std::span<const std::uint64_t> exported_table(void* library, const char* name) {
    const auto* table = static_cast<const std::uint64_t*>(platform::find_symbol(library, name));
    return table ? std::span(table + 1, table[0]) : std::span<const std::uint64_t>();
}

} // namespace

CpuPipeline::CpuPipeline(const Compiler& compiler, const compiler::Program& program,
                         std::string& binary)
    : sites_(program.sites && program.sites->checks.any() ? program.sites : nullptr),
      runs_rows_(program.runs_rows), group_memory_(program.group_memory) {
    // A binary is the stack size, then the shared object.
    if (binary.size() <= sizeof stack_size_) {
        const Compiler::Output output = compiler.compile(program);
        check_limits(program, output);
        binary.assign(reinterpret_cast<const char*>(&output.stack_size), sizeof stack_size_);
        binary += output.shared_object;
    }
    std::memcpy(&stack_size_, binary.data(), sizeof stack_size_);
    library_ =
        platform::load_library(std::string_view(binary).substr(sizeof stack_size_), bool(sites_));
    if (program.language == Language::msl) {
        checker_ = static_cast<execution::Checker**>(
            platform::find_symbol(library_.get(), "kernlet_checker"));
        platform::load_symbol(library_.get(), "kernlet_main", main_);
        fibers_ = platform::find_symbol(library_.get(), "kernlet_fibers") != nullptr;
        read_slots(program, exported_table(library_.get(), "kernlet_slots"));
        const auto layouts = exported_table(library_.get(), "kernlet_layouts");
        layout_table.assign(layouts.begin(), layouts.end());
    } else {
        platform::load_symbol(library_.get(), "kernlet_row", row_);
        read_slots(program);
    }
    const Limits limits = native_environment(compiler::Target::cpu).limits;
    max_group_threads = limits.max_group_threads;
    max_groups = limits.max_groups;
    max_dynamic_group_memory = cpu_group_memory;
}

void CpuPipeline::run_groups(const execution::Grid& block, Worker& worker, std::uint64_t begin,
                             std::uint64_t end, Watcher* watcher) const {
    if (row_) {
        return run_rows(row_, runs_rows_, {&block, begin, end}, worker.scratch(group_memory_),
                        watcher);
    }
    const execution::Index3 size = block.group_size;
    main_({&block, begin, end, worker.group_memory(),
           fibers_ ? worker.stacks(size.x * size.y * size.z, stack_size_) : nullptr});
}

void CpuPipeline::run(const execution::Grid& block, Worker& worker, ThreadPool& pool) {
    const execution::Index3 groups = block.groups;
    // No launch could finish 2^63 groups, but it must not seem to.
    const auto count =
        std::uint64_t(std::min(__uint128_t(groups.x) * groups.y * groups.z, __uint128_t(1) << 63));
    if (count == 0) {
        return;
    }
    if (checker_ || (sites_ && !sites_->events.empty())) {
        return with_checker(block, sites_->checks, [&](execution::Checker& checker) {
            Watcher watcher(*sites_, checker,
                            block.group_size.x * block.group_size.y * block.group_size.z);
            if (checker_) {
                *checker_ = &checker;
            }
            run_groups(block, worker, 0, count, &watcher);
        });
    }
    // The checks keep their state in the kernel's own variables.
    if (count == 1 || sites_ || pool.threads() == 1) {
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
