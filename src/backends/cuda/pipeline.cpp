#include "backends/cuda/pipeline.hpp"

#include "core/text.hpp"
#include "platform/elf.hpp"

#include <kernlet/error.hpp>

namespace kernlet::backend::cuda {
namespace {

constexpr std::uint64_t max_blocks_on_y_and_z = 65535;
constexpr std::uint64_t max_local_size = 500 << 10;

const char* compiled(Compiler& compiler, const shader::Program& program, std::string& binary) {
    if (binary.empty()) {
        binary = compiler.compile(program);
    }
    return binary.data();
}

} // namespace

Function::Function(const Context& context, const char* image)
    : module(create(context, "load a kernel", context.cu.module_unload, context.cu.module_load,
                    image)) {
    const Current current(context);
    check(context.cu.module_function(&handle, module.get(), "kernlet_main"), "load a kernel");
}

CudaPipeline::CudaPipeline(const Context& context, Compiler& compiler,
                           const shader::Program& program, std::string& binary)
    : context_(context), compiler_(compiler),
      direct_(context, compiled(compiler, program, binary)), source_{.entry = program.entry,
                                                                     .code = program.code},
      checks_lengths_(program.language != Language::msl || program.checked) {
    read_slots(program, platform::exported_table(binary, "kernlet_slots"));
    layout_table = platform::exported_table(binary, "kernlet_layouts");

    const Current current(context);
    const auto attribute = [&](FunctionAttribute which) {
        int value = 0;
        check(context.cu.function_attribute(&value, which, direct_.handle), "query a kernel");
        return std::uint64_t(value);
    };
    if (const std::uint64_t size = attribute(FunctionAttribute::local_size);
        size > max_local_size) {
        throw CompileError(concat(program.entry, ": its local variables take ", size,
                                  " bytes a thread, but the limit on cuda is ", max_local_size,
                                  ". Move large arrays to a buffer."));
    }
    max_group_threads = attribute(FunctionAttribute::max_threads_per_block);
    max_groups = native_environment(shader::Target::cuda).limits.max_groups;
    max_dynamic_group_memory =
        (context.group_memory - attribute(FunctionAttribute::shared_size)) / 16 * 16;
}

bool CudaPipeline::needs_looping(const Launch& launch) const {
    for (std::size_t i = 0; checks_lengths_ && i < slots.size(); ++i) {
        if (launch.arguments[i].range.size >> 31 >= slots[i].alignment) {
            return true;
        }
    }
    return launch.indirect.memory ||
           std::max(launch.groups[1], launch.groups[2]) > max_blocks_on_y_and_z;
}

FunctionHandle CudaPipeline::looping() {
    const std::lock_guard lock(mutex_);
    if (!looping_) {
        const std::string option = concat("-DKERNLET_GRID_LOOP=", max_group_threads);
        looping_.emplace(context_, compiler_.compile(source_, {option}).data());
    }
    return looping_->handle;
}

void CudaPipeline::prepare(const Launch& launch, KernelCall& call) {
    KernelNode& node = call.node;
    Geometry& geometry = node.geometry;
    geometry.shared_size = pack(launch, call.block);
    node.function = direct_.handle;
    for (std::size_t axis = 0; axis < 3; ++axis) {
        geometry.grid[axis] = launch.groups[axis];
        geometry.block[axis] = launch.group_size[axis];
    }
    if (needs_looping(launch)) [[unlikely]] {
        // As many blocks as the GPU holds at once.
        node.function = looping();
        int blocks = 0;
        check(context_.cu.occupancy(&blocks, node.function,
                                    int(geometry.block[0] * geometry.block[1] * geometry.block[2]),
                                    geometry.shared_size),
              "query a kernel");
        geometry.grid[0] = std::max(blocks, 1) * context_.multiprocessors;
        geometry.grid[1] = geometry.grid[2] = 1;
    }
    call.may_overlap = context_.capability >= 90 &&
                       std::uint64_t(geometry.grid[0]) * geometry.grid[1] * geometry.grid[2] <=
                           std::uint64_t(context_.multiprocessors / 2);
    reinterpret_cast<execution::Grid*>(call.block)->overlap = call.may_overlap;
}

} // namespace kernlet::backend::cuda
