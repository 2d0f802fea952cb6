#include "backends/vulkan/pipeline.hpp"

#include "backends/vulkan/launch_block.hpp"
#include "backends/vulkan/mesa_loops.hpp"
#include "backends/vulkan/mesa_nesting.hpp"
#include "backends/vulkan/mesa_subgroups.hpp"
#include "backends/vulkan/mesa_uniforms.hpp"
#include "backends/vulkan/mesa_values.hpp"
#include "backends/vulkan/moltenvk.hpp"
#include "backends/vulkan/moltenvk_subgroups.hpp"
#include "backends/vulkan/moltenvk_translator.hpp"
#include "backends/vulkan/shader_needs.hpp"
#include "backends/vulkan/subgroups.hpp"
#include "backends/vulkan/values.hpp"
#include "compiler/spirv/tools.hpp"
#include "core/extent.hpp"
#include "core/round_up.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <limits>

namespace kernlet::backend::vulkan {
namespace {

using compiler::BindingKind;

VkDescriptorType descriptor_type(const compiler::Binding& binding) {
    switch (binding.kind) {
    case BindingKind::uniform: return VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
    case BindingKind::sampler: return VK_DESCRIPTOR_TYPE_SAMPLER;
    case BindingKind::texture:
        if (binding.texture.is_buffer) {
            return binding.texture.storage ? VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER
                                           : VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER;
        }
        return binding.texture.storage ? VK_DESCRIPTOR_TYPE_STORAGE_IMAGE
                                       : VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE;
    default: return VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    }
}

std::vector<Descriptor> descriptors_of(std::span<const compiler::Binding> bindings,
                                       std::optional<std::uint32_t> push_constants) {
    std::vector<Descriptor> descriptors;
    for (std::uint32_t position = 0; position < bindings.size(); ++position) {
        const compiler::Binding& binding = bindings[position];
        if (!binding.used || position == push_constants) {
            continue;
        }
        // GLSL's sampler2D is a texture and then a sampler, in one slot.
        if (position > 0 && bindings[position - 1].texture.combined) {
            descriptors.back().type = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER;
            continue;
        }
        descriptors.push_back({descriptor_type(binding), position,
                               binding.texture.dimension == TextureDimension::cube,
                               binding.writable});
    }
    return descriptors;
}

void work_round_mesa(compiler::spirv::Module& module, std::span<const Descriptor> descriptors,
                     Extent group_size, const Capabilities& has) {
    const std::uint32_t lanes = has.properties11.subgroupSize;
    const bool is_22 = std::string_view(has.properties12.driverInfo).starts_with("Mesa 22.");
    if (is_22) {
        refuse_steps_from_kept_pointers(module);
        hide_late_uniform_buffers(module, descriptors);
    }
    round_doubles_by_floor(module);
    if (is_22 && uses_subgroups(module)) {
        const std::uint64_t threads = volume(group_size);
        if (group_size[0] % lanes != 0 && threads != group_size[0]) {
            group_size = join_rows(module, group_size);
        }
        set_subgroup_count(module, round_up(threads, lanes) / lanes);
        wrap_shuffles(module, lanes);
    }
    add_early_loop_exits(module);
    if (group_size[0] % lanes != 0) {
        stop_spare_lanes(module);
    }
}

void require_within(std::uint64_t count, std::uint64_t limit, const char* what) {
    if (count > limit) {
        throw CompileError(fmt::format("The kernel needs {} {}, but this Vulkan driver allows {}.",
                                       count, what, limit));
    }
}

void check_limits(std::span<const Descriptor> descriptors, const VkPhysicalDeviceLimits& limits) {
    const auto count = [&](VkDescriptorType type) {
        return std::ranges::count(descriptors, type, &Descriptor::type);
    };
    const auto combined = count(VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER);
    const auto samplers = count(VK_DESCRIPTOR_TYPE_SAMPLER);
    require_within(count(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER),
                   limits.maxPerStageDescriptorStorageBuffers, "storage buffers");
    require_within(count(VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER),
                   limits.maxPerStageDescriptorUniformBuffers, "uniform buffers");
    require_within(count(VK_DESCRIPTOR_TYPE_STORAGE_IMAGE) +
                       count(VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER),
                   limits.maxPerStageDescriptorStorageImages, "storage textures");
    require_within(count(VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE) +
                       count(VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER) + combined,
                   limits.maxPerStageDescriptorSampledImages, "sampled textures");
    require_within(samplers + combined, limits.maxPerStageDescriptorSamplers, "samplers");
    require_within(descriptors.size() - samplers, limits.maxPerStageResources,
                   "buffers and textures");
}

std::string cache_data(const LogicalDevice& device, VkPipelineCache cache) {
    std::size_t size = 0;
    check(device.vk.GetPipelineCacheData(device.handle, cache, &size, nullptr), "save a kernel");
    std::string data(size, '\0');
    check(device.vk.GetPipelineCacheData(device.handle, cache, &size, data.data()),
          "save a kernel");
    data.resize(size);
    return data;
}

} // namespace

ComputePipeline::ComputePipeline(const LogicalDevice& device, const compiler::Program& program,
                                 std::string& binary)
    : device_(device), code_(program.code), entry_(program.entry), bindings_(program.bindings),
      group_size_(program.group_size.value()), subgroup_size_(program.subgroup_size),
      reads_wanted_(program.reads_wanted), has_matrices_(program.has_matrices) {
    describe_slots();

    for (std::size_t axis = 0; axis < max_groups.size(); ++axis) {
        // Thread ids have 32 bits.
        max_groups[axis] = std::min<std::uint64_t>((1ULL << 32) / group_size_[axis],
                                                   std::numeric_limits<std::uint32_t>::max());
    }

    const auto cache = device.make(device.vk.CreatePipelineCache, device.vk.DestroyPipelineCache,
                                   {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                    .initialDataSize = binary.size(),
                                    .pInitialData = binary.data()},
                                   "load a kernel");
    variant(Form::plain, cache.get());
    if (binary.empty()) {
        binary = cache_data(device, cache.get());
    }
}

void ComputePipeline::describe_slots() {
    const VkPhysicalDeviceLimits& limits = device_.has.limits();
    for (const compiler::Binding& binding : bindings_) {
        Slot slot;
        if (binding.kind == BindingKind::storage) {
            slot.alignment = std::max<VkDeviceSize>(limits.minStorageBufferOffsetAlignment,
                                                    has_matrices_ ? 16 : 1);
            slot.max_value_size = value_chunk_size;
            if (binding.used) {
                storage_.push_back(slots.size());
            }
        } else if (binding.kind == BindingKind::uniform) {
            slot.alignment = std::max<VkDeviceSize>(limits.minUniformBufferOffsetAlignment, 4);
            slot.max_value_size = std::min(limits.maxUniformBufferRange, value_chunk_size);
        } else if (binding.kind == BindingKind::push_constant) {
            slot.max_value_size = binding.type->size;
        } else if (binding.texture.is_buffer) {
            slot.alignment = limits.minTexelBufferOffsetAlignment;
        }
        slots.push_back(slot);
    }
}

Form ComputePipeline::form_for(const Launch& launch) const {
    if (launch.indirect.memory) {
        return Form::indirect;
    }
    if (reads_wanted_ && launch.wanted != launch.threads) {
        return Form::tiled;
    }
    const auto& limit = device_.has.limits().maxComputeWorkGroupCount;
    if (launch.groups[0] > limit[0] || launch.groups[1] > limit[1] || launch.groups[2] > limit[2]) {
        return Form::tiled;
    }
    for (const std::uint32_t position : storage_) {
        // A descriptor cannot be empty, some drivers round its size up to whole words, and
        // NVIDIA's takes it for a signed number when asked for an array's length.
        const std::uint64_t size = launch.arguments[position].range.size;
        if (size == 0 || size % 4 != 0 || size > std::numeric_limits<std::int32_t>::max()) {
            return Form::tiled;
        }
    }
    return Form::plain;
}

Variant ComputePipeline::compile(Form form, VkPipelineCache cache) const {
    Variant variant;
    const auto count = static_cast<std::uint32_t>(bindings_.size());
    for (std::uint32_t position = 0; position < count; ++position) {
        if (bindings_[position].kind == BindingKind::push_constant && bindings_[position].used) {
            variant.push_constants = position;
        }
    }
    compiler::spirv::Module module(compiler::spirv::words_of(code_, entry_), entry_);
    require_features(module, device_.has);
    const compiler::Driver driver = device_.environment.driver;
    if (driver == compiler::Driver::mesa_software) {
        refuse_deep_nesting(module);
    }
    const Positions positions = renumber_bindings(module, bindings_);
    variant.descriptors = descriptors_of(bindings_, variant.push_constants);
    if (form != Form::plain) {
        use_launch_block(module, positions, count, group_size_, form == Form::indirect);
        variant.descriptors.push_back({VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, count});
    }
    create_layouts(variant);
    // Cooperative matrices need each row to be whole subgroups.
    const std::uint64_t lanes =
        subgroup_size_ != 0 ? subgroup_size_ : device_.environment.limits.max_subgroup_size;
    const bool joins = has_matrices_ && group_size_[0] % lanes != 0;
    const Extent size = joins ? join_rows(module, group_size_) : group_size_;
    const SubgroupChoice subgroups = choose_subgroups(module, size, subgroup_size_, device_.has);
    const bool is_moltenvk = device_.has.is_moltenvk;
    if (is_moltenvk && uses_subgroups(module)) {
        moltenvk::expand_subgroup_operations(module, lanes);
    }
    if (driver == compiler::Driver::mesa_software) {
        work_round_mesa(module, variant.descriptors, size, device_.has);
    } else if (driver == compiler::Driver::nvidia) {
        refuse_atomics_through_pointers(module);
    }

    const GladVulkanContext& vk = device_.vk;
    const compiler::spirv::Words words =
        is_moltenvk ? moltenvk::translatable_words(module) : module.words();
    const auto shader = device_.make(vk.CreateShaderModule, vk.DestroyShaderModule,
                                     {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = std::span(words).size_bytes(),
                                      .pCode = words.data()},
                                     "load a kernel");
    const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo required{
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        .requiredSubgroupSize = subgroups.size};
    const VkComputePipelineCreateInfo info{
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .pNext = subgroups.size ? &required : nullptr,
                  .flags = subgroups.flags,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = shader.get(),
                  .pName = is_moltenvk ? moltenvk::entry_name : entry_.c_str()},
        .layout = variant.layout.get()};
    VkPipeline pipeline = nullptr;
    const VkResult result =
        vk.CreateComputePipelines(device_.handle, cache, 1, &info, nullptr, &pipeline);
    if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY) {
        fail(result, "compile a kernel");
    }
    if (result != VK_SUCCESS) {
        throw CompileError(fmt::format(
            "The Vulkan driver could not compile '{}' (VkResult {}).{}", entry_, int(result),
            is_moltenvk ? " MoltenVK prints its reason on the standard error stream." : ""));
    }
    variant.pipeline = {pipeline, {device_.handle, vk.DestroyPipeline}};
    return variant;
}

void ComputePipeline::create_layouts(Variant& variant) const {
    const GladVulkanContext& vk = device_.vk;
    check_limits(variant.descriptors, device_.has.limits());
    std::vector<VkDescriptorSetLayoutBinding> entries;
    entries.reserve(variant.descriptors.size());
    for (const Descriptor& descriptor : variant.descriptors) {
        entries.push_back({descriptor.position, descriptor.type, 1, VK_SHADER_STAGE_COMPUTE_BIT});
    }
    const bool fits = !device_.has.is_moltenvk || moltenvk::can_push(variant, device_.has);
    variant.push_descriptors = fits && !entries.empty() &&
                               entries.size() <= device_.has.push_descriptors.maxPushDescriptors;
    const VkFlags pushed = VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR;
    variant.set_layout = device_.make(vk.CreateDescriptorSetLayout, vk.DestroyDescriptorSetLayout,
                                      {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                       .flags = variant.push_descriptors ? pushed : 0u,
                                       .bindingCount = static_cast<std::uint32_t>(entries.size()),
                                       .pBindings = entries.data()},
                                      "describe a kernel's bindings");

    VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT};
    if (variant.push_constants) {
        range.size = round_up(bindings_[*variant.push_constants].type->size, 4);
        require_within(range.size, device_.has.limits().maxPushConstantsSize,
                       "bytes of push constants");
    }
    VkDescriptorSetLayout set_layout = variant.set_layout.get();
    variant.layout = device_.make(vk.CreatePipelineLayout, vk.DestroyPipelineLayout,
                                  {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                   .setLayoutCount = 1,
                                   .pSetLayouts = &set_layout,
                                   .pushConstantRangeCount = range.size ? 1u : 0u,
                                   .pPushConstantRanges = &range},
                                  "describe a kernel's bindings");
}

} // namespace kernlet::backend::vulkan
