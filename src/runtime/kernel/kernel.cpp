#include "compiler/spirv/tools.hpp"
#include "compiler/translate.hpp"
#include "core/exit_delay.hpp"
#include "core/sites.hpp"
#include "platform/process.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/device/process.hpp"
#include "runtime/kernel/kernel_cache.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "runtime/kernel/layout.hpp"
#include "runtime/kernel/pack.hpp"
#include "runtime/texture/texture_state.hpp"

#include <kernlet/device.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

namespace kernlet {
namespace runtime {
namespace {

using compiler::BindingKind;

Binding describe(const compiler::Binding& declared, bool is_msl) {
    // In the order of BindingKind.
    constexpr std::array<std::string_view, 6> kinds{"storage", "uniform", "push_constant",
                                                    "texture", "sampler", "threadgroup"};
    Binding binding{declared.name,     kinds[static_cast<std::size_t>(declared.kind)],
                    declared.writable, declared.used,
                    declared.group,    declared.index};
    binding.count = declared.count;
    switch (declared.kind) {
    case BindingKind::texture:
        binding.kind = declared.texture.is_buffer ? "texel_buffer" : binding.kind;
        binding.type = describe_texture(declared);
        break;
    case BindingKind::sampler: binding.type = "a sampler"; break;
    case BindingKind::threadgroup: binding.type = "threadgroup memory"; break;
    default:
        binding.layout = std::make_shared<Layout>(declared, !is_msl);
        binding.type = declared.type->name;
        binding.dtype = binding.layout->element();
        binding.runtime_sized = binding.layout->tail() != nullptr;
        binding.min_size = binding.layout->size_with(0);
        binding.is_pointer =
            !declared.writable &&
            (declared.type->is_pointer ||
             (declared.kind == BindingKind::push_constant && holds_address(*declared.type)));
    }
    return binding;
}

bool is_set(const char* variable) {
    const std::string value = platform::variable(variable);
    return !value.empty() && value != "0";
}

/// Adds what KERNLET_DEBUG asks for.
void add_checks(Debug& debug, DeviceState& device) {
    const std::string wanted(platform::variable("KERNLET_DEBUG"));
    if (wanted == "1") {
        debug.all = true;
        if (device.info.environment.target != compiler::Target::cpu &&
            !device.has_named_missing_checks.exchange(true)) {
            fmt::print(stderr,
                       "kernlet: {} cannot make the checks race, uninitialized, barrier and lane. "
                       "The device \"cpu\" can.\n",
                       device.id);
        }
        return;
    }
    std::istringstream names(wanted == "0" ? "" : wanted);
    for (std::string name; std::getline(names >> std::ws, name, ',');) {
        if (std::ranges::count(compiler::check_names, name) == 0) {
            throw ArgumentError(fmt::format("KERNLET_DEBUG has no check '{}'.\nSet it to 1, or to "
                                            "some of these, with commas between: {}.",
                                            name, fmt::join(compiler::check_names, ", ")));
        }
        if (name != "bounds" || !debug.allow_out_of_bounds) {
            debug.checks.push_back(name);
        }
    }
}

compiler::Program translate(DeviceState& device, const Source& source, KernelOptions options) {
    compiler::Environment environment = device.info.environment;
    environment.device = device.id;
    environment.cached = cached_text;
    add_checks(options.debug, device);
    options.checked |= is_set("KERNLET_CHECK");
    return compiler::translate(source, options, environment);
}

} // namespace

KernelState::KernelState(std::shared_ptr<DeviceState> owner, Source kernel_source,
                         KernelOptions kernel_options)
    : Tracked(std::move(owner)), source(std::move(kernel_source)),
      options(std::move(kernel_options)) {
    device->queue.check();
    const process::Blocking blocking;
    const ExitDelay delay;
    compiler::Program program = translate(*device, source, options);

    includes = std::move(program.includes);
    source.includes = includes.texts;
    options.entry = program.entry;
    options.language = program.language;
    if (options.label.empty()) {
        options.label = program.entry;
    }
    group_size = program.group_size;
    knows_of_groups = program.knows_of_groups;
    own_group_memory = program.own_group_memory;
    max_group_threads = device->info.environment.limits.max_group_threads;
    if (program.max_group_threads > 0) {
        max_group_threads = std::min(max_group_threads, program.max_group_threads);
    }
    declared = program.bindings;
    declared.resize(
        program.address_table.value_or(declared.size() - program.unwritten_maps.size() -
                                       (program.sites ? program.sites->hidden_bindings() : 0)));
    std::size_t shown = declared.size();
    for (std::size_t position = 0; position < shown; ++position) {
        compiler::Binding& binding = declared[position];
        if (binding.within) {
            shown = std::min<std::size_t>(shown, binding.within->block);
            binding.used = declared[binding.within->block].used;
        }
        has_arrays |= binding.count.has_value();
        bindings.push_back(describe(binding, is_msl()));
    }
    for (std::size_t position = 0; position < bindings.size(); ++position) {
        const auto& filled = shape_bindings.emplace_back(ShapeBinding::at(bindings, position));
        if (filled) {
            bindings[filled->subject].is_described = true;
        }
        if (filled && filled->fact == ShapeBinding::Fact::strides) {
            bindings[filled->subject].strides_position = position;
        }
    }
    const std::uint64_t buffers =
        std::ranges::count_if(declared, [](const compiler::Binding& each) {
            return each.used && each.kind == BindingKind::storage;
        });
    if (const std::uint64_t most = device->info.environment.max_storage_buffers; buffers > most) {
        throw CompileError(fmt::format("{}: it uses {} storage buffers, but KERNLET_LIMITS allows "
                                       "{}. Merge some of them.",
                                       options.label, buffers, most));
    }
    specialize_ = std::move(program.specialize);
    usual_form_ = std::move(program.usual_form);
    if (!specialize_) {
        last_ = &add(std::move(program), {});
    }
}

KernelState::~KernelState() {
    for (Compiled& each : compiled_) {
        if (each.sender && !process::abandoned()) {
            device->reports.close(*each.sender);
        }
        device->queue.retire(last_use, std::move(each.pipeline));
    }
}

const Compiled& KernelState::add(compiler::Program program, compiler::Form form) {
    Compiled made{std::move(form),
                  build_cached(*device->backend, program),
                  std::move(program.code),
                  program.group_size.value(),
                  program.address_table,
                  program.own_addresses,
                  std::move(program.unwritten_maps)};
    for (std::size_t axis = 0; axis < 3; ++axis) {
        auto& most = made.pipeline->max_groups[axis];
        most = std::min(most, device->info.environment.limits.max_groups[axis]);
    }
    for (std::uint32_t position = 0; position < program.bindings.size(); ++position) {
        if (program.bindings[position].is_addressed) {
            made.addressed.push_back(position);
        }
    }
    if (program.sites) {
        made.sender = &device->reports.open(*this, options.label, std::move(program.sites));
    }
    const std::lock_guard lock(mutex_);
    return compiled_.emplace_back(std::move(made));
}

const Compiled& KernelState::compiled_for(const compiler::Form& form) {
    const Compiled* found = last_compiled();
    if (found && found->form == form) [[likely]] {
        return *found;
    }
    {
        const std::lock_guard lock(mutex_);
        const auto known = std::ranges::find(compiled_, form, &Compiled::form);
        found = known == compiled_.end() ? nullptr : &*known;
    }
    if (!found) {
        device->queue.check();
        const process::Blocking blocking;
        const ExitDelay delay;
        found = &add(specialize_(form), form);
    }
    last_.store(found, std::memory_order_release);
    return *found;
}

std::string KernelState::code() const {
    const process::Blocking blocking;
    const std::string text =
        last_compiled() ? last_compiled()->code : specialize_(usual_form_).code;
    return device->info.environment.target == compiler::Target::spirv
               ? compiler::spirv::disassemble(compiler::spirv::words_of(text, options.label))
               : text;
}

std::string KernelState::binding_names() const {
    std::vector<std::string_view> names;
    for (const Binding& binding : bindings) {
        names.emplace_back(binding.name);
    }
    return names.empty() ? "It has no bindings."
                         : fmt::format("Its bindings are: {}.", fmt::join(names, ", "));
}

std::size_t KernelState::position_of(std::string_view name) const {
    const auto found = std::ranges::find(bindings, name, &Binding::name);
    if (found == bindings.end()) {
        fail("there is no binding '{}'.\n{}", name, binding_names());
    }
    return found - bindings.begin();
}

} // namespace runtime

std::span<const Binding> Kernel::bindings() const { return state_->bindings; }
const Binding& Kernel::binding(std::string_view name) const {
    return state_->bindings[state_->position_of(name)];
}
std::optional<Extent> Kernel::group_size() const { return state_->group_size; }
std::uint64_t Kernel::max_group_size() const { return state_->max_group_threads; }
std::uint64_t Kernel::group_memory() const { return state_->own_group_memory; }
bool Kernel::may_report() const {
    const runtime::Compiled* compiled = state_->last_compiled();
    return compiled && compiled->sender && compiled->sender->may_report();
}
const std::string& Kernel::label() const { return state_->options.label; }
Device Kernel::device() const { return Device(state_->device); }
std::string Kernel::code() const { return state_->code(); }
const Source& Kernel::source() const { return state_->source; }
const KernelOptions& Kernel::options() const { return state_->options; }

} // namespace kernlet
