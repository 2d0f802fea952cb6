#include "runtime/kernel/form.hpp"

#include "core/round_up.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/kernel/pack.hpp"
#include "runtime/memory/storage.hpp"
#include "runtime/texture/texture_state.hpp"

namespace kernlet::runtime {
namespace {

const Buffer* buffer_in(const Argument& argument) {
    const auto* buffer = std::get_if<const Buffer*>(&argument.content);
    return buffer ? *buffer : nullptr;
}

/// `left` is the group memory that the arguments before it have not taken.
std::uint64_t group_memory_in(const KernelState& kernel, std::size_t position, const Value& value,
                              std::uint64_t& left) {
    const auto* number = std::get_if<std::int64_t>(&value.content);
    const auto* unsigned_number = std::get_if<std::uint64_t>(&value.content);
    if (!unsigned_number && (!number || *number < 0)) {
        kernel.fail_at(position, "the argument is {}.\nPass its size in bytes.", describe(value));
    }
    const std::uint64_t size = number ? *number : *unsigned_number;
    if (size > left || round_up(size, 16) > left) {
        kernel.fail_at(
            position,
            "{} bytes are more than the {} left of max_group_memory on {}.\nAsk for less.", size,
            left, kernel.device->id);
    }
    left -= round_up(size, 16);
    return size;
}

void find_overlaps(const KernelState& kernel, std::span<const Argument* const> arguments,
                   compiler::Form& form) {
    const auto place = [](const Buffer& buffer) {
        return buffer.storage()->place(buffer.offset(), buffer.nbytes());
    };
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        const Buffer* written = kernel.declared[i].writable ? buffer_in(*arguments[i]) : nullptr;
        for (std::size_t j = 0; written && j < arguments.size(); ++j) {
            if (const Buffer* other = buffer_in(*arguments[j]);
                other && j != i && place(*written).overlaps(place(*other))) {
                form.arguments[i].overlaps = form.arguments[j].overlaps = true;
            }
        }
    }
}

} // namespace

void describe_arguments(const KernelState& kernel, std::span<const Argument* const> arguments,
                        compiler::Form& form) {
    std::uint64_t left =
        kernel.device->info.environment.limits.max_group_memory - kernel.own_group_memory;
    form.has_huge_buffer = false;
    form.arguments.assign(arguments.size(), {});
    for (std::size_t position = 0; position < arguments.size(); ++position) {
        const compiler::Binding& declared = kernel.declared[position];
        const auto& content = arguments[position]->content;
        compiler::Form::Argument& argument = form.arguments[position];
        const auto* value = std::get_if<Value>(&content);
        if (!declared.used) {
            continue;
        }
        if (declared.type) {
            const Buffer* buffer = buffer_in(*arguments[position]);
            const std::uint64_t size =
                buffer ? buffer->nbytes() : declared.type->size | declared.type->stride;
            argument.number = std::uint64_t{1}
                              << std::countr_zero(size | std::max(declared.widest_access, 1U));
            argument.is_null = std::holds_alternative<std::nullptr_t>(content);
            form.has_huge_buffer |= size >= compiler::Form::huge_size;
        } else if (value && declared.kind == compiler::BindingKind::threadgroup) {
            argument.number = group_memory_in(kernel, position, *value, left);
        } else if (const auto* sampler = std::get_if<Sampler>(&content)) {
            argument.number = int(sampler->filter) + 256 * int(sampler->address);
        } else if (const auto* texture = std::get_if<const Texture*>(&content);
                   texture && declared.is_examined) {
            const backend::TextureLayout& layout = (*texture)->state()->image->layout;
            argument.number = layout.levels + 256 * layout.format->channels;
        }
    }
    find_overlaps(kernel, arguments, form);
    const compiler::Target target = kernel.device->info.environment.target;
    for (std::size_t position = 0; target != compiler::Target::cpu && position < arguments.size();
         ++position) {
        compiler::Form::Argument& argument = form.arguments[position];
        const Buffer* buffer = buffer_in(*arguments[position]);
        // Vulkan copies any other that is not aligned.
        if (buffer && (target == compiler::Target::cuda || argument.overlaps)) {
            const backend::Range& whole = buffer->storage()->range;
            const std::uint64_t start = whole.memory->skew + whole.offset + buffer->offset();
            argument.skew = target == compiler::Target::spirv ? start : 0;
            const std::uint32_t widest = std::max(kernel.declared[position].widest_access, 1U);
            argument.alignment = start % widest == 0 ? 16 : 1 << std::countr_zero(start);
        }
    }
}

} // namespace kernlet::runtime
