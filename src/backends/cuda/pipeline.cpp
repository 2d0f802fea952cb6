#include "backends/cuda/pipeline.hpp"

#include "backends/cuda/modules.hpp"
#include "core/round_up.hpp"
#include "platform/elf.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

namespace kernlet::backend::cuda {
namespace {

constexpr std::uint64_t max_blocks_on_y_and_z = 65535;
constexpr std::uint64_t warp_size = 32;
constexpr std::uint64_t overlapped_threads = 512;
constexpr std::uint64_t max_local_size = 500 << 10;

/// With an `option`, of one of its other forms.
const char* compiled(const Context& context, Nvrtc& nvrtc, const compiler::Program& program,
                     std::string& binary, const std::string& option = "") {
    if (binary.empty()) {
        binary = program.language == Language::msl
                     ? nvrtc.compile(program, std::vector(option.empty() ? 0 : 1, option))
                 : !option.empty()   ? program.looping_form()
                 : program.has_parts ? link(context, program, program.code)
                                     : program.code;
    }
    return binary.data();
}

} // namespace

Function::Function(const Context& context, const compiler::Program& program, const char* image)
    : module(load_module(context, program, image)) {
    const Current current(context);
    check(context.cu.module_function(&handle, module.get(), "kernlet_main"), "load a kernel");
    const auto attribute = [&](FunctionAttribute which) {
        int value = 0;
        check(context.cu.function_attribute(&value, which, handle), "query a kernel");
        return std::uint64_t(value);
    };
    max_threads = attribute(FunctionAttribute::max_threads_per_block);
    local_size = attribute(FunctionAttribute::local_size);
    free_group_memory =
        (context.group_memory - attribute(FunctionAttribute::shared_size)) / 16 * 16;
    // Without this a launch gets at most 48 KiB. It costs nothing where a launch takes less.
    check(context.cu.set_function_attribute(handle, FunctionAttribute::max_dynamic_shared_size,
                                            int(free_group_memory)),
          "load a kernel");
}

CudaPipeline::CudaPipeline(const Context& context, Nvrtc& nvrtc, const compiler::Program& program,
                           std::string& binary)
    : context_(context), nvrtc_(nvrtc),
      direct_(context, program, compiled(context, nvrtc, program, binary)),
      source_{.language = program.language,
              .entry = program.entry,
              .code = program.looping_form ? "" : program.code,
              .looping_form = program.looping_form},
      own_group_memory_(program.group_memory),
      can_overlap_(program.looping_form ? program.waits_for_last : context.capability >= 90) {
    if (program.language == Language::msl) {
        read_slots(program, platform::exported_table(binary, "kernlet_slots"));
        layout_table = platform::exported_table(binary, "kernlet_layouts");
        whole_warps_ = platform::exported_table(binary, "kernlet_block").at(0) != 0;
    } else {
        read_slots(program);
    }

    if (direct_.local_size > max_local_size) {
        throw CompileError(fmt::format("{}: its local variables take {} bytes a thread, but the "
                                       "limit on cuda is {}. Move large arrays to a buffer.",
                                       program.entry, direct_.local_size, max_local_size));
    }
    if (own_group_memory_ > direct_.free_group_memory) {
        throw CompileError(fmt::format("{}: its group's variables take {} bytes, but the limit on "
                                       "this GPU is {}. Move large arrays to a buffer.",
                                       program.entry, own_group_memory_,
                                       direct_.free_group_memory));
    }
    const Limits limits = native_environment(compiler::Target::cuda).limits;
    max_group_threads = limits.max_group_threads;
    max_groups = limits.max_groups;
    max_dynamic_group_memory = direct_.free_group_memory - own_group_memory_;
}

bool CudaPipeline::needs_looping(const Launch& launch) const {
    // The direct form of PTX counts elements in 31 bits.
    for (std::size_t i = 0; source_.looping_form && i < slots.size(); ++i) {
        if (launch.arguments[i].range.size >> 31 >= slots[i].alignment) {
            return true;
        }
    }
    return launch.indirect.memory ||
           std::max(launch.groups[1], launch.groups[2]) > max_blocks_on_y_and_z;
}

FunctionHandle CudaPipeline::other_form(bool looping, std::uint64_t threads) {
    // A multiprocessor divides its registers among four schedulers, each with whole warps.
    const std::uint64_t bound = std::max(direct_.max_threads, round_up(threads, 4 * warp_size));
    const std::string option =
        fmt::format("{}{}", looping ? "-DKERNLET_GRID_LOOP=" : "-DKERNLET_BLOCK_THREADS=", bound);
    const std::lock_guard lock(mutex_);
    if (!other_forms_.contains(option)) {
        load_form(option, [&](std::string& binary) {
            other_forms_.try_emplace(option, context_, source_,
                                     compiled(context_, nvrtc_, source_, binary, option));
        });
    }
    return other_forms_.at(option).handle;
}

void CudaPipeline::prepare(const Launch& launch, KernelCall& call) {
    KernelNode& node = call.node;
    Geometry& geometry = node.geometry;
    geometry.shared_size = pack(launch, call.block) + own_group_memory_;
    Extent block = launch.group_size;
    if (whole_warps_) {
        block = {round_up(block[0] * block[1] * block[2], warp_size), 1, 1};
    }
    for (std::size_t axis = 0; axis < 3; ++axis) {
        geometry.grid[axis] = launch.groups[axis];
        geometry.block[axis] = block[axis];
    }
    const std::uint64_t threads = block[0] * block[1] * block[2];
    const bool looping = needs_looping(launch);
    node.function =
        looping || threads > direct_.max_threads ? other_form(looping, threads) : direct_.handle;
    if (looping) [[unlikely]] {
        // As many blocks as the GPU holds at once.
        int resident = 0;
        check(context_.cu.occupancy(&resident, node.function, int(threads), geometry.shared_size),
              "query a kernel");
        geometry.grid[0] = std::max(resident, 1) * context_.multiprocessors;
        geometry.grid[1] = geometry.grid[2] = 1;
    }
    // Such a launch leaves room on each multiprocessor for the blocks of the next.
    const std::uint64_t blocks =
        std::uint64_t(geometry.grid[0]) * geometry.grid[1] * geometry.grid[2];
    call.may_overlap = can_overlap_ && blocks <= context_.multiprocessors * overlapped_threads /
                                                     std::max(threads, std::uint64_t{128});
    reinterpret_cast<execution::Grid*>(call.block)->overlap = call.may_overlap;
}

} // namespace kernlet::backend::cuda
