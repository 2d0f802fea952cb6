#include "runtime/device/device_state.hpp"
#include "runtime/kernel/accesses.hpp"
#include "runtime/kernel/form.hpp"
#include "runtime/kernel/grid.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "runtime/kernel/pack.hpp"
#include "runtime/memory/transfer.hpp"
#include "runtime/texture/texture_state.hpp"

#include <kernlet/device.hpp>
#include <kernlet/texture.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace kernlet {
namespace runtime {
namespace {

using compiler::BindingKind;

/// Checks one call against its kernel, and turns it into work.
class Call {
  public:
    explicit Call(KernelState& kernel) : kernel_(kernel) {
        accesses_.reserve(kernel.bindings.size());
    }

    Tick run(const Grid& grid, std::span<const Argument> arguments, backend::Stream stream) {
        if (stream) {
            kernel_.device->require_sharing();
            kernel_.device->queue.check();
            kernel_.device->refuse_while_recording("launch in another library's stream");
            work_.stream = stream;
        }
        backend::Launch launch;
        lay_out_grid(kernel_, grid, launch);
        Given given{in_order(arguments)};
        const Compiled& compiled =
            kernel_.has_forms() ? specialize(launch, given) : *kernel_.last_compiled();
        fit_grid(kernel_, compiled, launch);
        slots_ = compiled.pipeline->slots.data();
        maps_ = &compiled.unwritten_maps;
        bound_.resize(compiled.pipeline->slots.size());
        launch.arguments = bound_;
        bind_all(given);
        if (compiled.address_table || compiled.own_addresses) [[unlikely]] {
            bind_addresses(compiled, given);
            launch.follows_addresses = work_.follows_addresses;
        }
        check_overlaps(kernel_, accesses_);
        if (grid.indirect) {
            launch.indirect = bind_indirect(*grid.indirect);
        }
        if (std::ranges::count(launch.groups, 0) > 0) {
            kernel_.device->queue.check();
            return kernel_.device->queue.last();
        }
        if (compiled.sender) {
            launch.fault = compiled.sender->fault;
            std::ranges::copy_backward(compiled.sender->hidden_arguments, bound_.end());
        }
        work_.uses.push_back(&kernel_);
        work_.steps.push_back({launch, kernel_.options.label});
        for (const backend::Copy& copy : copies_back_) {
            work_.steps.push_back({copy, "copy"});
        }
        return kernel_.device->run(work_);
    }

  private:
    const Compiled& specialize(const backend::Launch& launch, Given& given) {
        // It keeps its memory from launch to launch.
        thread_local compiler::Form form;
        form.group_size = launch.group_size;
        for (std::size_t axis = 0; axis < 3; ++axis) {
            form.is_partial[axis] =
                kernel_.is_msl() && kernel_.knows_of_groups &&
                launch.wanted[axis] != launch.groups[axis] * launch.group_size[axis];
        }
        describe_arguments(kernel_, given, form);
        form_ = &form;
        return kernel_.compiled_for(form);
    }

    /// One for each binding.
    std::pmr::vector<const Argument*> in_order(std::span<const Argument> arguments) {
        static const Argument missing;
        std::pmr::vector<const Argument*> given(kernel_.declared.size(), &missing, &work_.arena());
        std::size_t next = 0;
        for (const Argument& argument : arguments) {
            const std::size_t position =
                argument.name.empty() ? next++ : kernel_.position_of(argument.name);
            if (position >= kernel_.bindings.size()) {
                kernel_.fail("there are more positional arguments than its {} bindings.\n{}",
                             kernel_.bindings.size(), kernel_.binding_names());
            }
            if (std::holds_alternative<std::monostate>(argument.content)) {
                continue;
            }
            if (given[position] != &missing) {
                kernel_.fail("'{}' is given twice.\n{}", kernel_.bindings[position].name,
                             kernel_.binding_names());
            }
            given[position] = &argument;
        }
        return given;
    }

    void bind_all(const Given& given) {
        const std::size_t shown = kernel_.bindings.size(), declared = kernel_.declared.size();
        for (std::size_t position = shown; position < declared; ++position) {
            blocks_.emplace_back(kernel_.declared[position].type->size);
        }
        for (slot_ = 0; slot_ < shown; ++slot_) {
            ShapeBinding* const filled = kernel_.shape_bindings[slot_].get();
            const Argument& argument = *given.arguments[slot_];
            if (filled && std::holds_alternative<std::monostate>(argument.content)) {
                bind_bytes(slot_,
                           filled->fill(kernel_, *given.arguments[filled->subject], work_.arena()),
                           filled);
            } else if (!kernel_.bindings[slot_].count) {
                bind(slot_, argument);
            }
        }
        for (; slot_ < declared; ++slot_) {
            if (kernel_.declared[slot_].used) {
                bind_bytes(slot_, blocks_[slot_ - shown]);
            }
        }
        for (; slot_ < given.arguments.size(); ++slot_) {
            if (!form_->arguments[slot_].is_null) {
                bind(given.position_of(slot_), *given.arguments[slot_]);
            }
        }
    }

    void bind(std::size_t position, const Argument& argument) {
        const compiler::Binding& declared = kernel_.declared[position];
        const auto& content = argument.content;
        const bool takes_buffers =
            declared.kind == BindingKind::storage || declared.kind == BindingKind::uniform;
        const auto* value = std::get_if<Value>(&content);

        const auto* buffer = std::get_if<const Buffer*>(&content);
        const bool none = std::holds_alternative<std::nullptr_t>(content);
        if ((buffer || none) && kernel_.bindings[position].is_pointer && !argument.strided)
            [[unlikely]] {
            bind_value(position, buffer ? Value(**buffer) : Value(nullptr));
        } else if (buffer && takes_buffers) {
            bind_buffer(position, **buffer, argument.strided);
        } else if (buffer && declared.texture.is_buffer) {
            bind_texels(position, **buffer, argument.strided);
        } else if (value && kernel_.bindings[position].layout && !declared.writable) {
            bind_value(position, *value);
        } else if (const auto* texture = std::get_if<const Texture*>(&content);
                   texture && declared.kind == BindingKind::texture &&
                   !declared.texture.is_buffer) {
            bind_texture(position, **texture);
        } else if (const auto* sampler = std::get_if<Sampler>(&content);
                   sampler && declared.kind == BindingKind::sampler) {
            bound_[slot_].sampler = *sampler;
        } else if (!value || declared.kind != BindingKind::threadgroup) {
            const bool absent = none || std::holds_alternative<std::monostate>(content);
            const bool null_pointer =
                none && kernel_.is_msl() && kernel_.bindings[position].runtime_sized;
            if (!null_pointer && (!absent || declared.used)) {
                kernel_.fail_at(position, "the argument is {}.\n{}{}", runtime::describe(argument),
                                advice(declared), absent ? " " + kernel_.binding_names() : "");
            }
        }
    }

    static std::string_view advice(const compiler::Binding& declared) {
        switch (declared.kind) {
        case BindingKind::push_constant:
            return "Pass a value: push constants are captured at the call.";
        case BindingKind::texture:
            return declared.texture.is_buffer ? "Pass a buffer." : "Pass a texture.";
        case BindingKind::sampler: return "Pass a Sampler.";
        case BindingKind::threadgroup: return "Pass its size in bytes.";
        default:
            return declared.writable ? "The shader may write it, so pass a buffer."
                                     : "Pass a buffer or a value.";
        }
    }

    void require_device(std::size_t position, const Tracked& object) const {
        if (object.device != kernel_.device) {
            kernel_.fail_at(
                position, "the argument is on {} and the kernel on {}.\nCreate both on one device.",
                object.device->id, kernel_.device->id);
        }
    }

    void require_bindable(std::size_t position, std::uint64_t size) const {
        const Limits& limits = kernel_.device->info.environment.limits;
        const bool uniform =
            kernel_.declared[position].kind == BindingKind::uniform && !kernel_.is_msl();
        const std::uint64_t limit =
            uniform ? limits.max_uniform_binding_size : limits.max_storage_binding_size;
        if (size > limit) {
            kernel_.fail_at(position,
                            "the argument's {} bytes are over max_{}_binding_size, which is {} on "
                            "{}.\nLaunch on slices of it.",
                            size, uniform ? "uniform" : "storage", limit, kernel_.device->id);
        }
    }

    void bind_buffer(std::size_t position, const Buffer& buffer, const Strided* strided) {
        const Binding& binding = kernel_.bindings[position];
        Storage& storage = *buffer.storage();
        require_device(position, storage);
        if (strided && !strided->is_contiguous() && binding.used) {
            check_strides(kernel_, position, *strided);
        }
        if (!binding.layout->fits(buffer.dtype(), buffer.shape())) {
            kernel_.fail_at(position, "{}",
                            binding.layout->explain(buffer.dtype(), buffer.shape()));
        }
        if (!binding.used) {
            return;
        }
        // An MSL kernel may index past a reference; no other language can see past a fixed size.
        const std::uint64_t size =
            binding.runtime_sized || kernel_.is_msl() ? buffer.nbytes() : binding.min_size;
        require_bindable(position, size);
        if (size >> 32 != 0 && kernel_.declared[position].measured &&
            size >= binding.layout->size_with(std::uint64_t{1} << 32)) {
            kernel_.fail_at(position,
                            "the argument has 2^32 elements or more, and the shader asks for its "
                            "length, which has 32 bits.\nLaunch on slices of it.");
        }
        const std::uint32_t skew = form_ ? form_->arguments[slot_].skew : 0;
        const bool keeps_map = !maps_->empty() && maps_->contains(slot_);
        backend::Range range =
            work_.use(storage, buffer.offset(), size, binding.writable, keeps_map);
        range.offset -= skew;
        range.size += skew;
        if (keeps_map) [[unlikely]] {
            bound_[maps_->at(slot_)].range =
                storage.unwritten.map(storage, buffer.offset() - skew, size + skew, work_);
        }
        bind_range(position, range, storage.place(buffer.offset(), size), storage, strided);
    }

    void bind_texels(std::size_t position, const Buffer& buffer, const Strided* strided) {
        const compiler::Binding& declared = kernel_.declared[position];
        Storage& storage = *buffer.storage();
        require_device(position, storage);
        if (strided && !strided->is_contiguous()) {
            kernel_.fail_at(position, "the argument is not C-contiguous.\nPass a copy that is.");
        }
        std::string problem;
        bound_[slot_].format = texel_format(declared, buffer, problem);
        if (!problem.empty()) {
            kernel_.fail_at(position, "{}", problem);
        }
        if (declared.used) {
            bind_range(position,
                       work_.use(storage, buffer.offset(), buffer.nbytes(), declared.writable),
                       storage.place(buffer.offset(), buffer.nbytes()), storage, strided);
        }
    }

    void bind_range(std::size_t position, backend::Range range, const Storage::Place& place,
                    const Storage& storage, const Strided* strided) {
        const bool written = kernel_.declared[position].writable;
        const bool staged = fit(range, slots_[slot_], written);
        bound_[slot_].range = range;
        accesses_.push_back({position, place, written, staged, storage.mirrored, strided});
        if (staged && storage.shader_address != 0) [[unlikely]] {
            copied_target_ = position;
        }
    }

    void bind_addresses(const Compiled& compiled, const Given& given) {
        if (compiled.own_addresses) {
            const std::size_t count = kernel_.bindings.size();
            const std::span addresses(std::pmr::polymorphic_allocator<>(&work_.arena())
                                          .allocate_object<std::uint64_t>(count),
                                      count);
            std::ranges::fill(addresses, 0);
            for (const std::uint32_t position : compiled.addressed) {
                const auto* buffer =
                    std::get_if<const Buffer*>(&given.arguments[position]->content);
                if (!buffer) {
                    kernel_.fail_at(position, "the argument is a value, and the kernel takes its "
                                              "address.\nPass a buffer.");
                }
                addresses[position] = (*buffer)->address();
            }
            slot_ = *compiled.own_addresses;
            bind_bytes(0, std::as_bytes(addresses));
        }
        if (!compiled.address_table) {
            return;
        }
        if (copied_target_) {
            kernel_.fail_at(*copied_target_,
                            "{} cannot bind this view where it is, and the kernel may also reach "
                            "its bytes by their address.\nPass the whole buffer.",
                            kernel_.device->id);
        }
        Storage& table = kernel_.device->addresses.table(kernel_.device);
        bound_[*compiled.address_table].range = work_.use(table, 0, table.range.size, false);
        work_.follows_addresses = true;
    }

    /// Replaces a range that the back end cannot bind with a copy that it can. Says whether it did.
    bool fit(backend::Range& range, const backend::Pipeline::Slot& slot, bool written) {
        if (((range.memory->skew + range.offset) & (slot.alignment - 1)) == 0 &&
            (range.size & (slot.granularity - 1)) == 0) [[likely]] {
            return false;
        }
        const std::uint64_t padded =
            round_up(range.size, std::max<std::uint64_t>(slot.granularity, 4));
        backend::Range copy = work_.hold(Storage::scratch(kernel_.device, padded));
        copy.size = range.size;
        if (range.size % slot.granularity != 0) {
            const std::uint64_t whole = range.size / 4 * 4;
            work_.steps.push_back(
                {backend::Clear{{copy.memory, copy.offset + whole, padded - whole}}, "clear"});
        }
        if (range.size > 0) {
            work_.steps.push_back({backend::Copy{copy, range}, "copy"});
            if (written) {
                copies_back_.push_back({range, copy});
            }
        }
        range = copy;
        return true;
    }

    void bind_value(std::size_t position, const Value& value) {
        const auto bytes = pack(kernel_, position, value, work_);
        if (kernel_.bindings[position].used) {
            bind_bytes(position, bytes);
        }
    }

    void bind_bytes(std::size_t position, std::span<const std::byte> bytes,
                    ShapeBinding* filled = nullptr) {
        const backend::Pipeline::Slot& slot = slots_[slot_];
        backend::Bound& bound = bound_[slot_];
        if (const auto& within = kernel_.declared[position].within) [[unlikely]] {
            std::ranges::copy(bytes,
                              &blocks_[within->block - kernel_.bindings.size()][within->offset]);
        } else if (!bytes.empty() && bytes.size() <= slot.max_value_size) {
            bound.value = bytes.data();
            bound.range.size = bytes.size();
        } else {
            require_bindable(position, bytes.size());
            bound.range = work_.hold(filled ? filled->on_device(kernel_, bytes)
                                            : uploaded(kernel_.device, bytes));
            fit(bound.range, slot, false);
        }
    }

    void bind_texture(std::size_t position, const Texture& texture) {
        const compiler::Binding& declared = kernel_.declared[position];
        TextureState& state = *texture.state();
        const TextureView& view = texture.view();
        require_device(position, state);
        if (const std::string problem = state.misfit(declared, view); !problem.empty()) {
            kernel_.fail_at(position, "{}", problem);
        }
        if (!declared.used) {
            return;
        }
        work_.uses.push_back(&state);
        bound_[slot_].texture = state.image.get();
        bound_[slot_].view = view;
        const std::uint64_t layers = state.image->layout.size[2];
        const std::uint32_t levels =
            declared.texture.storage && !kernel_.is_msl() ? 1 : view.levels;
        const bool is_solid = !view.has_one_layer();
        for (std::uint32_t level = 0; level < (is_solid ? 1 : levels); ++level) {
            const std::uint64_t first = (view.level + level) * layers + (is_solid ? 0 : view.layer);
            accesses_.push_back({position,
                                 {&state, first, first + (is_solid ? levels * layers : 1)},
                                 declared.writable});
        }
    }

    backend::Range bind_indirect(const Buffer& counts) {
        Storage& storage = *counts.storage();
        if (counts.dtype() != Scalar::uint32 || counts.shape().count() != 3 ||
            storage.device != kernel_.device) {
            kernel_.fail(
                "groups must be a buffer of three uint32 on {}, but it is {} of shape {} on {}.",
                kernel_.device->id, counts.dtype().str(), counts.shape().str(), storage.device->id);
        }
        backend::Range range = work_.use(storage, counts.offset(), counts.nbytes(), false);
        const Storage::Place place = storage.place(counts.offset(), counts.nbytes());
        // The device may read the counts throughout the launch, so one that writes them gets a
        // copy.
        if (std::ranges::any_of(accesses_, [&](const Access& access) {
                return access.written && access.place.overlaps(place);
            })) {
            const backend::Range copy = work_.hold(Storage::scratch(kernel_.device, range.size));
            work_.steps.push_back({backend::Copy{copy, range}, "copy"});
            return copy;
        }
        fit(range, {.alignment = 4}, false);
        return range;
    }

    KernelState& kernel_;
    const compiler::Form* form_ = nullptr;
    Work work_;
    std::pmr::vector<backend::Bound> bound_{&work_.arena()};
    /// Where in `bound_` the argument at hand goes.
    std::size_t slot_ = 0;
    /// The bytes of each block of Binding::within.
    std::pmr::vector<std::pmr::vector<std::byte>> blocks_{&work_.arena()};
    /// A binding that gets a copy of memory which has an address.
    std::optional<std::size_t> copied_target_;
    std::pmr::vector<Access> accesses_{&work_.arena()};
    std::pmr::vector<backend::Copy> copies_back_{&work_.arena()};
    const backend::Pipeline::Slot* slots_ = nullptr;
    const std::map<std::uint32_t, std::uint32_t>* maps_ = nullptr;
};

} // namespace
} // namespace runtime

Future Kernel::launch(const Grid& grid, std::span<const Argument> arguments,
                      std::uintptr_t stream) const {
    return {state_->device, runtime::Call(*state_).run(grid, arguments, stream)};
}

} // namespace kernlet
