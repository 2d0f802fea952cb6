#include "backends/cpu/pipeline.hpp"

#include "backends/cpu/checker.hpp"
#include "core/text.hpp"
#include "platform/elf.hpp"
#include "platform/shared_library.hpp"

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
        throw CompileError(concat(program.entry, ": its local variables take ", output.stack_size,
                                  " bytes a thread, but the limit on cpu is ", max_stack_size,
                                  ". Move large arrays to a buffer."));
    }
    // Other languages are checked in translation. The scheduler has a few variables there too.
    if (const std::uint64_t size = platform::thread_local_size(output.shared_object);
        program.language == Language::msl && size > Worker::group_memory_size + 512) {
        throw CompileError(concat(program.entry, ": its threadgroup variables take about ", size,
                                  " bytes, but the limit on cpu is ", Worker::group_memory_size,
                                  ". Move large arrays to a buffer."));
    }
}

std::span<const std::uint64_t> exported_table(void* library, const char* name) {
    const auto* table = static_cast<const std::uint64_t*>(platform::find_symbol(library, name));
    return table ? std::span(table + 1, table[0]) : std::span<const std::uint64_t>();
}

} // namespace

CpuPipeline::CpuPipeline(const Compiler& compiler, const compiler::Program& program,
                         std::string& binary)
    : checks_(program.sites ? program.sites->checks : compiler::Checks()) {
    // A binary is the stack size, then the shared object.
    if (binary.size() <= sizeof stack_size_) {
        const Compiler::Output output = compiler.compile(program);
        check_limits(program, output);
        binary.assign(reinterpret_cast<const char*>(&output.stack_size), sizeof stack_size_);
        binary += output.shared_object;
    }
    std::memcpy(&stack_size_, binary.data(), sizeof stack_size_);
    library_ =
        platform::load_library(std::string_view(binary).substr(sizeof stack_size_), checks_.any());
    checker_ =
        static_cast<execution::Checker**>(platform::find_symbol(library_.get(), "kernlet_checker"));
    platform::load_symbol(library_.get(), "kernlet_main", main_);
    fibers_ = platform::find_symbol(library_.get(), "kernlet_fibers") != nullptr;

    read_slots(program, exported_table(library_.get(), "kernlet_slots"));
    const auto scratch = exported_table(library_.get(), "kernlet_scratch");
    scratch_size_ = scratch.empty() ? 0 : scratch[0];
    const auto layouts = exported_table(library_.get(), "kernlet_layouts");
    layout_table.assign(layouts.begin(), layouts.end());
    const Limits limits = native_environment(compiler::Target::cpu).limits;
    max_group_threads = limits.max_group_threads;
    max_groups = limits.max_groups;
    max_dynamic_group_memory = Worker::group_memory_size;
}

void CpuPipeline::run_groups(const execution::Grid& block, Worker& worker, std::uint64_t begin,
                             std::uint64_t end) const {
    const execution::Index3 size = block.group_size;
    main_({&block, begin, end, worker.group_memory(),
           fibers_ ? worker.stacks(size.x * size.y * size.z, stack_size_) : nullptr,
           worker.scratch(scratch_size_)});
}

void CpuPipeline::run(const execution::Grid& block, Worker& worker, ThreadPool& pool) {
    const execution::Index3 groups = block.groups;
    // No launch could finish 2^63 groups, but it must not seem to.
    const auto count =
        std::uint64_t(std::min(__uint128_t(groups.x) * groups.y * groups.z, __uint128_t(1) << 63));
    if (count == 0) {
        return;
    }
    if (checker_) {
        return with_checker(block, checks_, [&](execution::Checker& checker) {
            *checker_ = &checker;
            run_groups(block, worker, 0, count);
        });
    }
    // The checks keep their state in the kernel's own variables.
    if (count == 1 || checks_.any() || pool.threads() == 1) {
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
