#include "backends/common/native.hpp"

#include "backends/common/linear_texture.hpp"
#include "platform/host.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <charconv>
#include <cstring>
#include <new>

namespace kernlet::backend {
namespace {

execution::Index3 narrow(std::uint64_t x, std::uint64_t y, std::uint64_t z) {
    return {std::uint32_t(x), std::uint32_t(y), std::uint32_t(z)};
}

execution::Grid grid_of(const Launch& launch) {
    const Extent &groups = launch.groups, &size = launch.group_size;
    const auto wanted = [&](std::size_t axis) {
        return launch.indirect.memory ? ~std::uint64_t(0) : launch.wanted[axis] - 1;
    };

    return {.groups = narrow(groups[0], groups[1], groups[2]),
            .group_size = narrow(size[0], size[1], size[2]),
            .wanted = narrow(wanted(0), wanted(1), wanted(2)),
            .fault = reinterpret_cast<execution::Fault*>(address_of(launch.fault)),
            .indirect = reinterpret_cast<const std::uint32_t*>(address_of(launch.indirect))};
}

std::vector<MatrixShape> native_matrix_shapes() {
    using enum Scalar;
    std::vector<MatrixShape> shapes;
    for (const auto& [input, result] : {std::pair(float16, float32),
                                        {float16, float16},
                                        {bfloat16, float32},
                                        {float32, float32}}) {
        shapes.insert(shapes.end(), {{16, 16, 16, input, result},
                                     {16, 8, 16, input, result},
                                     {16, 8, 8, input, result},
                                     {8, 8, 8, input, result}});
    }
    for (const auto& [input, result] : {std::pair(int8, int32), {uint8, uint32}}) {
        shapes.insert(
            shapes.end(),
            {{16, 16, 32, input, result}, {16, 8, 32, input, result}, {16, 16, 16, input, result}});
    }
    return shapes;
}

std::vector<compiler::TileShape> native_tile_shapes() {
    using enum Scalar;
    std::vector<compiler::TileShape> shapes;
    for (const auto& [input, result] : {std::pair(float16, float32),
                                        {float16, float16},
                                        {bfloat16, float32},
                                        {float32, float32},
                                        {float64, float64},
                                        {int8, int32},
                                        {uint8, uint32}}) {
        shapes.push_back({{16, 16, 16, input, result}});
    }
    return shapes;
}

} // namespace

compiler::Environment native_environment(compiler::Target target) {
    compiler::Environment environment;
    environment.target = target;
    environment.driver =
        target == compiler::Target::cuda ? compiler::Driver::nvidia : compiler::Driver::other;
    environment.features = {"addresses",
                            "atomic_f32",
                            "atomic_i64",
                            "bf16",
                            "cooperative_matrix",
                            "f16",
                            "f64",
                            "i16",
                            "i64",
                            "i8",
                            "subgroups",
                            "subgroups_clustered",
                            "atomic_f16",
                            "atomic_f64",
                            "atomic_f16_min_max",
                            "atomic_f32_min_max",
                            "atomic_f64_min_max",
                            "float_controls",
                            "subnormals",
                            "group_memory_blocks",
                            "dot_product",
                            "memory_model",
                            "scalar_layout",
                            "tiles",
                            "variable_pointers"};
    environment.matrix_shapes = native_matrix_shapes();
    environment.tile_shapes = native_tile_shapes();
    Limits& limits = environment.limits;
    if (target == compiler::Target::cpu) {
        environment.vector_bytes = platform::vector_bytes();
        environment.converts_halves = platform::converts_halves();
    }
    limits.max_group_memory = target == compiler::Target::cpu ? cpu_group_memory : 227 << 10;
    limits.max_group_size = {1024, 1024, target == compiler::Target::cpu ? 1024U : 64U};
    limits.max_group_threads = 1024;
    limits.max_groups = {0x7fffffff, 0x7fffffff, 0x7fffffff};
    limits.subgroup_size = limits.min_subgroup_size = limits.max_subgroup_size = 32;
    limits.max_texture_size = 32768;
    limits.max_texture_size_3d = 16384;
    limits.max_texture_layers = 2048;
    return environment;
}

std::uint32_t capability_named(std::string_view name, std::string_view origin) {
    std::uint32_t capability = 0;
    const char* const end = name.data() + name.size() - name.ends_with('a');
    if (!name.starts_with("sm_") || std::from_chars(name.data() + 3, end, capability).ptr != end ||
        capability < oldest_capability) {
        throw ArgumentError(
            fmt::format("{} is '{}', but must name a GPU from sm_{} on, such as sm_90.", origin,
                        name, oldest_capability));
    }
    return capability;
}

void fail_to_compile(const compiler::Program& program, std::string_view log) {
    if (program.explain_failure) {
        program.explain_failure(log);
    }
    throw CompileError(fmt::format("{} does not compile:\n{}", program.entry, log));
}

void NativePipeline::read_slots(const compiler::Program& program) {
    const std::vector<compiler::Slot>& layouts = program.slots;
    const std::size_t count = program.bindings.size();
    block_size_ = layouts.back().offset;
    if (block_size_ > max_block_size) {
        throw CompileError(fmt::format("{}: its {} bindings take {} bytes in a launch, but the "
                                       "limit is {}. Merge some buffers, or pass their addresses.",
                                       program.entry, count, block_size_, max_block_size));
    }
    for (std::uint32_t i = 0; i < count; ++i) {
        const compiler::Slot& layout = layouts[i];
        slots.push_back({.alignment = std::uint32_t(std::min<std::uint64_t>(layout.alignment, 256)),
                         .max_value_size = std::uint32_t(layout.capacity)});
        if (layouts[i + 1].offset == layout.offset) {
            continue;
        }
        const compiler::Binding& binding = program.bindings[i];
        if (binding.kind == compiler::BindingKind::push_constant && layout.capacity == 0) {
            throw CompileError(
                fmt::format("{}: the push constants '{}' do not fit in a launch, which takes up to "
                            "1024 bytes of them. Make them a uniform buffer.",
                            program.entry, binding.name));
        }
        fields_.push_back({i, std::uint32_t(layout.offset), binding.kind});
    }
}

void NativePipeline::pack(const Launch& launch, std::byte* block) const {
    new (block) execution::Grid(grid_of(launch));

    for (const Field& field : fields_) {
        const Bound& bound = launch.arguments[field.binding];
        const std::uint64_t size = bound.range.size;
        std::byte* const slot = block + field.offset;
        switch (field.kind) {
        case compiler::BindingKind::texture:
            new (slot) execution::Texture(LinearTexture::descriptor(bound));
            break;
        case compiler::BindingKind::sampler:
            new (slot) execution::Sampler{std::uint32_t(bound.sampler.filter),
                                          bound.sampler.address.bits()};
            break;
        default:
            if (bound.value) {
                new (slot) execution::Buffer{nullptr, size};
                std::byte* const value = slot + sizeof(execution::Buffer);
                std::memcpy(value, bound.value, size);
                if (const std::size_t capacity = slots[field.binding].max_value_size;
                    size < capacity) {
                    std::memset(value + size, 0, capacity - size);
                }
            } else {
                new (slot) execution::Buffer{reinterpret_cast<void*>(address_of(bound.range)),
                                             bound.range.memory ? size : 0};
            }
        }
    }
}

} // namespace kernlet::backend
