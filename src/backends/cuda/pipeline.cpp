#include "backends/cuda/pipeline.hpp"

#include "backends/cuda/modules.hpp"
#include "core/extent.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

namespace kernlet::backend::cuda {
namespace {

constexpr std::uint64_t max_blocks_on_y_and_z = 65535;
constexpr std::uint64_t overlapped_threads = 512;
constexpr std::uint64_t max_local_size = 500 << 10;

const char* compiled(const Context& context, const compiler::Program& program,
                     std::string& binary) {
    if (binary.empty()) {
        binary = program.has_parts ? link(context, program, program.code) : program.code;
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

    local_size = attribute(FunctionAttribute::local_size);
    free_group_memory =
        (context.group_memory - attribute(FunctionAttribute::shared_size)) / 16 * 16;
    // Without this a launch gets at most 48 KiB. It costs nothing where a launch takes less.
    check(context.cu.set_function_attribute(handle, FunctionAttribute::max_dynamic_shared_size,
                                            int(free_group_memory)),
          "load a kernel");
}

CudaPipeline::CudaPipeline(const Context& context, const compiler::Program& program,
                           std::string& binary)
    : context_(context), direct_(context, program, compiled(context, program, binary)),
      source_{.language = program.language,
              .entry = program.entry,

              .looping_form = program.looping_form},
      own_group_memory_(program.group_memory), can_overlap_(program.waits_for_last) {
    read_slots(program);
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
    max_groups = native_environment(compiler::Target::cuda).limits.max_groups;
}

bool CudaPipeline::needs_looping(const Launch& launch) const {
    // The direct form counts elements in 31 bits.
    for (std::size_t i = 0; i < slots.size(); ++i) {
        if (launch.arguments[i].range.size >> 31 >= slots[i].alignment) {
            return true;
        }
    }
    return launch.indirect.memory ||
           std::max(launch.groups[1], launch.groups[2]) > max_blocks_on_y_and_z;
}

FunctionHandle CudaPipeline::looping_form() {
    const std::lock_guard lock(mutex_);
    if (!looping_) {
        load_form("looping", [&](std::string& binary) {
            binary = binary.empty() ? source_.looping_form() : binary;
            looping_.emplace(context_, source_, binary.data());
        });
    }
    return looping_->handle;
}

void CudaPipeline::prepare(const Launch& launch, KernelCall& call) {
    KernelNode& node = call.node;
    Geometry& geometry = node.geometry;
    pack(launch, call.block);
    geometry.shared_size = own_group_memory_;
    const Extent& block = launch.group_size;
    for (std::size_t axis = 0; axis < 3; ++axis) {
        geometry.grid[axis] = launch.groups[axis];
        geometry.block[axis] = block[axis];
    }
    const std::uint64_t threads = volume(block);
    const bool looping = needs_looping(launch);
    node.function = looping ? looping_form() : direct_.handle;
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
