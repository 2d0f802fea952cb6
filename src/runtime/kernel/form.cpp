#include "runtime/kernel/form.hpp"

#include "core/round_up.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/kernel/pack.hpp"
#include "runtime/memory/storage.hpp"

#include <kernlet/texture.hpp>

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

std::size_t list_length(const KernelState& kernel, std::size_t position, const Argument& argument,
                        std::uint32_t count) {
    const auto* list = std::get_if<Argument::List>(&argument.content);
    if (!list || (count != 0 && list->size() > count)) {
        kernel.fail("'{}' is an array of {}bindings, but the argument is {}.\nPass a list{}, each "
                    "item {} or None.",
                    kernel.bindings[position].name, count != 0 ? fmt::format("{} ", count) : "",
                    describe(argument), count != 0 ? " of at most that many" : "",
                    kernel.bindings[position].type);
    }
    return list->size();
}

void add_elements(const KernelState& kernel, Given& given, compiler::Form& form) {
    for (std::size_t position = 0; position < kernel.bindings.size(); ++position) {
        const compiler::Binding& declared = kernel.declared[position];
        const Argument& argument = *given.arguments[position];
        if (!declared.count || !declared.used) {
            continue;
        }
        // One sampler may serve all of GLSL's sampler2D in an array.
        const bool is_combined = position > 0 && kernel.declared[position - 1].texture.combined;
        if (is_combined && !std::holds_alternative<Argument::List>(argument.content)) {
            continue;
        }
        const std::uint64_t length = list_length(kernel, position, argument, *declared.count);
        if (is_combined && length != form.arguments[position - 1].number) {
            kernel.fail("'{}' has {} textures, but '{}' has {} samplers.\nPass one Sampler, or one "
                        "for each.",
                        kernel.bindings[position - 1].name, form.arguments[position - 1].number,
                        declared.name, length);
        }
        form.arguments[position].number = is_combined ? 0 : length;
    }
    given.elements = compiler::elements_of(kernel.declared, form);
    for (const auto [array, index] : given.elements) {
        const auto* list = std::get_if<Argument::List>(&given.arguments[array]->content);
        const Argument* item = list ? &(*list)[index] : given.arguments[array];
        given.arguments.push_back(item);
        form.arguments.push_back(
            {.is_null = std::holds_alternative<std::nullptr_t>(item->content)});
    }
}

} // namespace

std::string describe(const Argument& argument) {
    if (const auto* value = std::get_if<Value>(&argument.content)) {
        return describe(*value);
    }
    if (const auto* list = std::get_if<Argument::List>(&argument.content)) {
        return fmt::format("a list of {}", list->size());
    }
    // In the order of Argument::content.
    constexpr std::array names{"missing", "None", "a buffer", "a texture", "a sampler"};
    return names[argument.content.index()];
}

void describe_arguments(const KernelState& kernel, Given& given, compiler::Form& form) {
    form.has_huge_buffer = false;
    form.arguments.assign(given.arguments.size(), {});
    if (kernel.has_arrays) [[unlikely]] {
        add_elements(kernel, given, form);
    }
    if (!kernel.is_msl()) {
        return;
    }
    std::uint64_t left =
        kernel.device->info.environment.limits.max_group_memory - kernel.own_group_memory;
    for (std::size_t slot = 0; slot < given.arguments.size(); ++slot) {
        const std::size_t position = given.position_of(slot);
        const compiler::Binding& declared = kernel.declared[position];
        const auto& content = given.arguments[slot]->content;
        compiler::Form::Argument& argument = form.arguments[slot];
        const auto* value = std::get_if<Value>(&content);
        if (!declared.used) {
            continue;
        }
        if (declared.type) {
            const Buffer* buffer = buffer_in(*given.arguments[slot]);
            const std::uint64_t size =
                buffer ? buffer->nbytes() : declared.type->size | declared.type->stride;
            argument.number = std::uint64_t{1}
                              << std::countr_zero(size | std::max(declared.widest_access, 1U));
            argument.is_null = std::holds_alternative<std::nullptr_t>(content);
            form.has_huge_buffer |= size >= compiler::Form::huge_size;
        } else if (value && declared.kind == compiler::BindingKind::threadgroup) {
            argument.number = group_memory_in(kernel, position, *value, left);
        } else if (const auto* sampler = std::get_if<Sampler>(&content)) {
            argument.number = int(sampler->filter) + 256 * std::uint64_t{sampler->address.bits()};
        } else if (const auto* texture = std::get_if<const Texture*>(&content);
                   texture && declared.is_examined) {
            argument.number = (*texture)->mip_levels() + 256 * (*texture)->format().colours();
        }
    }
    const auto arguments = std::span(given.arguments).first(kernel.declared.size());
    find_overlaps(kernel, arguments, form);
    const compiler::Target target = kernel.device->info.environment.target;
    for (std::size_t position = 0; target != compiler::Target::cpu && position < arguments.size();
         ++position) {
        compiler::Form::Argument& argument = form.arguments[position];
        const Buffer* buffer = buffer_in(*arguments[position]);
        // Vulkan copies any other that is not aligned.
        if (buffer && kernel.declared[position].type &&
            (target == compiler::Target::cuda || argument.overlaps)) {
            const backend::Range& whole = buffer->storage()->range;
            const std::uint64_t start = whole.memory->skew + whole.offset + buffer->offset();
            argument.skew = target == compiler::Target::spirv ? start : 0;
            const std::uint32_t widest = std::max(kernel.declared[position].widest_access, 1U);
            argument.alignment = start % widest == 0 ? 16 : 1 << std::countr_zero(start);
        }
    }
}

} // namespace kernlet::runtime
