#include "backends/vulkan/recorder.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

namespace kernlet::backend::vulkan {
namespace {

constexpr Access kernel_access{VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                               VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT,
                               VK_ACCESS_SHADER_WRITE_BIT};
constexpr Access indirect_access{kernel_access.stages | VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT,
                                 kernel_access.reads | VK_ACCESS_INDIRECT_COMMAND_READ_BIT,
                                 kernel_access.writes};
constexpr Access copy_access{VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT,
                             VK_ACCESS_TRANSFER_WRITE_BIT};

/// Enough for any one axis. A grid that needs more has over 2^47 groups, and would never finish.
constexpr std::size_t max_tiles = 1 << 17;

/// Which sampler meets which texture is up to the kernel, so any that is linear counts.
void require_filterable(const Texture& texture, const Launch& launch) {
    const TexelEncoding encoding = texture.layout.format->encoding;
    if (encoding != TexelEncoding::uint && encoding != TexelEncoding::sint &&
        std::ranges::any_of(launch.arguments, [](const Bound& argument) {
            return argument.sampler.filter == Filter::linear;
        })) {
        throw ArgumentError(fmt::format("This Vulkan driver cannot filter {}.\nUse a nearest "
                                        "sampler, or a format such as rgba16float.",
                                        texture.layout.format->name));
    }
}

/// Cuts a grid into parts that the driver takes.
std::vector<LaunchBlock> tiles_of(const Extent& groups, std::span<const std::uint32_t, 3> limit) {
    std::vector<LaunchBlock> tiles;
    for (Extent base{}; base[2] < groups[2];) {
        if (tiles.size() == max_tiles) {
            throw ArgumentError(
                fmt::format("A launch of {} groups is too large for Vulkan. Launch fewer.",
                            fmt::join(groups, " x ")));
        }
        LaunchBlock& tile = tiles.emplace_back();
        for (std::size_t axis = 0; axis < base.size(); ++axis) {
            tile.base[axis] = base[axis];
            tile.groups[axis] = groups[axis];
            tile.dispatch[axis] = std::min<std::uint64_t>(groups[axis] - base[axis], limit[axis]);
        }
        base[0] += limit[0];
        for (std::size_t axis = 0; axis < 2 && base[axis] >= groups[axis]; ++axis) {
            base[axis] = 0;
            base[axis + 1] += limit[axis + 1];
        }
    }
    return tiles;
}

} // namespace

Recorder::Recorder(Context& context, VkCommandBufferUsageFlags usage)
    : context_(context), vk_(context.device.vk), values_(context.device, context.values),
      binder_(context.device), commands_(context.device, usage) {}

void Recorder::reset() {
    commands_.reset();
    binder_.reset();
    values_.reset();
    texel_buffers_.clear();
}

VkDescriptorBufferInfo Recorder::buffer_target(const Bound& argument) {
    const Range& range = argument.range;
    if (range.size == 0) [[unlikely]] {
        if (context_.device.has.robustness.nullDescriptor) {
            return {nullptr, 0, VK_WHOLE_SIZE};
        }
        return values_.store(std::array<std::byte, 16>{});
    }
    if (argument.value) {
        return values_.store({argument.value, range.size});
    }
    return {buffer_of(range), range.offset, range.size};
}

void Recorder::gather_targets(const Variant& variant, const Launch& launch) {
    targets_.clear();
    touches_.clear();
    for (const Descriptor& descriptor : variant.descriptors) {
        Target& target = targets_.emplace_back();
        if (descriptor.position == launch.arguments.size()) {
            break;
        }
        const Bound& argument = launch.arguments[descriptor.position];
        const VkDescriptorType type = descriptor.type;
        if (type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER ||
            type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER) {
            target.buffer = buffer_target(argument);
            if (type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER) {
                // Mesa drops a last half word. The allocation always holds the whole word.
                target.buffer.range = round_up(target.buffer.range, 4);
            }
            if (argument.range.size > 0 && !argument.value) {
                touches_.emplace_back(argument.range, descriptor.writable);
            }
            continue;
        }
        if (argument.format) {
            const bool storage = type == VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER;
            target.texels =
                texel_buffers_.emplace_back(view_texels(context_.device, argument, storage)).get();
            touches_.emplace_back(argument.range, descriptor.writable);
        } else if (type != VK_DESCRIPTOR_TYPE_SAMPLER) {
            if (type != VK_DESCRIPTOR_TYPE_STORAGE_IMAGE && !argument.texture->filterable) {
                require_filterable(*argument.texture, launch);
            }
            touches_.emplace_back(*argument.texture, descriptor.writable);
            TextureView view = argument.view;
            view.levels = type == VK_DESCRIPTOR_TYPE_STORAGE_IMAGE ? 1 : view.levels;
            target.view = static_cast<Image*>(argument.texture)->view(view, descriptor.cube);
        }
        if (type == VK_DESCRIPTOR_TYPE_SAMPLER) {
            target.sampler = context_.samplers.get(argument.sampler);
        } else if (type == VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER) {
            target.sampler =
                context_.samplers.get(launch.arguments[descriptor.position + 1].sampler);
        }
    }
}

VkDescriptorBufferInfo Recorder::store_block(LaunchBlock block, const Launch& launch) {
    for (std::size_t axis = 0; !launch.indirect.memory && axis < launch.wanted.size(); ++axis) {
        block.last_wanted[axis] = launch.wanted[axis] - 1;
    }
    std::vector<std::uint32_t> words(launch_block_words(launch.arguments.size()));
    std::memcpy(words.data(), &block, sizeof block);
    std::ranges::transform(launch.arguments, words.begin() + launch_block_words(0),
                           [](const Bound& argument) { return argument.range.size; });
    return values_.store(std::as_bytes(std::span(words)));
}

void Recorder::bind(VkCommandBuffer commands, const Variant& variant, const Launch& launch) {
    binder_.bind(commands, variant, targets_);
    if (variant.push_constants) {
        const Bound& argument = launch.arguments[*variant.push_constants];
        const auto push = [&](std::uint32_t offset, std::uint32_t size, const void* bytes) {
            vk_.CmdPushConstants(commands, variant.layout.get(), VK_SHADER_STAGE_COMPUTE_BIT,
                                 offset, size, bytes);
        };
        // Only whole words can be pushed.
        const std::uint32_t whole = argument.range.size / 4 * 4;
        if (whole > 0) {
            push(0, whole, argument.value);
        }
        if (whole < argument.range.size) {
            std::uint32_t last = 0;
            std::memcpy(&last, argument.value + whole, argument.range.size - whole);
            push(whole, sizeof last, &last);
        }
    }
}

void Recorder::dispatch(const Variant& variant, const Launch& launch, const auto& groups) {
    VkCommandBuffer commands = launch.follows_addresses
                                   ? commands_.prepare(kernel_access)
                                   : commands_.prepare(kernel_access, touches_);
    bind(commands, variant, launch);
    vk_.CmdDispatch(commands, groups[0], groups[1], groups[2]);
}

void Recorder::record(const Launch& launch) {
    auto& pipeline = static_cast<ComputePipeline&>(*launch.pipeline);
    const Form form = pipeline.form_for(launch);
    const Variant& variant = pipeline.variant(form);
    gather_targets(variant, launch);
    if (form == Form::tiled) {
        record_tiles(variant, launch);
    } else if (form == Form::indirect) {
        record_indirect(variant, launch);
    } else {
        dispatch(variant, launch, launch.groups);
    }
}

void Recorder::record_tiles(const Variant& variant, const Launch& launch) {
    const auto tiles =
        tiles_of(launch.groups, context_.device.has.limits().maxComputeWorkGroupCount);
    // Stored first, so that running out of memory leaves no half of a launch behind.
    std::vector<VkDescriptorBufferInfo> blocks;
    blocks.reserve(tiles.size());
    for (const LaunchBlock& tile : tiles) {
        blocks.push_back(store_block(tile, launch));
    }
    binder_.reserve(variant, tiles.size());
    for (std::size_t i = 0; i < tiles.size(); ++i) {
        targets_.back().buffer = blocks[i];
        dispatch(variant, launch, tiles[i].dispatch);
    }
}

void Recorder::record_indirect(const Variant& variant, const Launch& launch) {
    const Range& counts = launch.indirect;
    const std::uint32_t lead =
        counts.offset % context_.device.has.limits().minStorageBufferOffsetAlignment;
    const VkDescriptorBufferInfo block = store_block({.first_count = lead / 4}, launch);
    const std::array<Target, 3> planner_targets{
        {{{buffer_of(counts), counts.offset - lead, lead + sizeof(VkDispatchIndirectCommand)}},
         {block},
         {context_.planner.overflow()}}};
    VkCommandBuffer commands = commands_.prepare(kernel_access);
    binder_.bind(commands, context_.planner.kernel(), planner_targets);
    vk_.CmdDispatch(commands, 1, 1, 1);

    targets_.back().buffer = block;
    bind(commands_.prepare(indirect_access), variant, launch);
    vk_.CmdDispatchIndirect(commands, block.buffer, block.offset + offsetof(LaunchBlock, dispatch));
}

void Recorder::record(const Copy& copy) {
    const std::array touches{Touch(copy.from, false), Touch(copy.to, true)};
    const VkBufferCopy region{copy.from.offset, copy.to.offset, copy.to.size};
    vk_.CmdCopyBuffer(commands_.prepare(copy_access, touches), buffer_of(copy.from),
                      buffer_of(copy.to), 1, &region);
}

void Recorder::record(const Clear& clear) {
    const Range& range = clear.range;
    if (range.size > 0) {
        const std::array touches{Touch(range, true)};
        vk_.CmdFillBuffer(commands_.prepare(copy_access, touches), buffer_of(range), range.offset,
                          range.size, 0);
    }
}

void Recorder::record(const TextureCopy& copy) {
    const auto& image = static_cast<const Image&>(*copy.texture);
    const VkBufferImageCopy region = image.region(copy);
    VkCommandBuffer commands = commands_.prepare(copy_access);
    if (!copy.to_texture) {
        vk_.CmdCopyImageToBuffer(commands, image.handle(), VK_IMAGE_LAYOUT_GENERAL,
                                 buffer_of(copy.bytes), 1, &region);
        return;
    }
    // A level is first written whole. Its old layout never matters then, and needs no tracking.
    const bool is_whole = copy.size == image.layout.level_size(copy.level);
    const VkImageMemoryBarrier barrier{
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = copy_access.writes,
        .dstAccessMask = copy_access.writes,
        .oldLayout = is_whole ? VK_IMAGE_LAYOUT_UNDEFINED : VK_IMAGE_LAYOUT_GENERAL,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = image.handle(),
        .subresourceRange = image.subresources({std::uint8_t(copy.level)})};
    vk_.CmdPipelineBarrier(commands, copy_access.stages, copy_access.stages, 0, 0, nullptr, 0,
                           nullptr, 1, &barrier);
    vk_.CmdCopyBufferToImage(commands, buffer_of(copy.bytes), image.handle(),
                             VK_IMAGE_LAYOUT_GENERAL, 1, &region);
}

} // namespace kernlet::backend::vulkan
