#include "compiler/spirv/tools.hpp"
#include "compiler/translate.hpp"
#include "core/exit_delay.hpp"
#include "core/sites.hpp"
#include "runtime/device/device_state.hpp"
#include "runtime/device/process.hpp"
#include "runtime/kernel/kernel_cache.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "runtime/kernel/layout.hpp"
#include "runtime/texture/texture_state.hpp"

#include <kernlet/device.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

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
    switch (declared.kind) {
    case BindingKind::texture: binding.type = describe_texture(declared); break;
    case BindingKind::sampler: binding.type = "a sampler"; break;
    case BindingKind::threadgroup: binding.type = "threadgroup memory"; break;
    default:
        binding.layout = std::make_shared<Layout>(declared, !is_msl);
        binding.type = declared.type->name;
        binding.dtype = binding.layout->element();
        binding.runtime_sized = binding.layout->tail() != nullptr;
        binding.min_size = binding.layout->size_with(0);
    }
    return binding;
}

bool is_set(const char* variable) {
    const char* value = std::getenv(variable);
    return value && *value && std::string_view(value) != "0";
}

struct Built {
    compiler::Program program;
    std::unique_ptr<backend::Pipeline> pipeline;
};

Built build(DeviceState& device, const Source& source, KernelOptions options) {
    compiler::Environment environment = device.info.environment;
    environment.device = device.id;
    Built built;
    const auto attempt = [&](bool checked, const Debug& debug) {
        KernelOptions chosen = options;
        chosen.checked = checked;
        chosen.debug = debug;
        built.program = compiler::translate(source, chosen, environment);
        built.pipeline = build_cached(*device.backend, built.program);
    };
    Debug& debug = options.debug;
    debug.all |= is_set("KERNLET_DEBUG");
    const bool checked = options.checked || is_set("KERNLET_CHECK");
    const bool bounds = debug.all || std::ranges::count(debug.checks, "bounds") > 0;
    try {
        attempt(checked || bounds, debug);
    } catch (const CompileError&) {
        if (built.program.language != Language::msl || (!debug.all && debug.checks.empty())) {
            throw;
        }
        // A mistake of the user's is explained best without the checks in the way.
        attempt(checked, false);
        // Otherwise the kernel does something that a checked pointer cannot. A plain one then gets
        // the bounds of the buffer that it points into.
        attempt(checked, debug);
    }
    return built;
}

} // namespace

KernelState::KernelState(std::shared_ptr<DeviceState> owner, Source kernel_source,
                         KernelOptions kernel_options)
    : Tracked(std::move(owner)), source(std::move(kernel_source)),
      options(std::move(kernel_options)) {
    device->queue.check();
    compiler::Program program;
    {
        const process::Blocking blocking;
        const ExitDelay delay;
        Built built = build(*device, source, options);
        program = std::move(built.program);
        pipeline = std::move(built.pipeline);
    }
    if (program.read_layouts) {
        program.read_layouts(program.bindings, pipeline->layout_table);
    }

    source.includes = std::move(program.includes);
    options.entry = program.entry;
    options.language = program.language;
    if (options.label.empty()) {
        options.label = program.entry;
    }
    group_size = program.group_size;
    max_group_threads = pipeline->max_group_threads;
    if (program.max_group_threads > 0) {
        max_group_threads = std::min(max_group_threads, program.max_group_threads);
    }
    declared = std::move(program.bindings);
    if (program.sites) {
        declared.resize(declared.size() - program.sites->hidden_bindings());
    }
    for (const compiler::Binding& binding : declared) {
        bindings.push_back(describe(binding, is_msl()));
    }
    code = std::move(program.code);
    if (program.sites) {
        sender = &device->reports.open(*this, options.label, std::move(program.sites));
    }
}

KernelState::~KernelState() {
    if (sender && !process::abandoned()) {
        device->reports.close(*sender);
    }
    device->queue.retire(last_use, std::move(pipeline));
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
const std::string& Kernel::label() const { return state_->options.label; }
Device Kernel::device() const { return Device(state_->device); }
std::string Kernel::code() const {
    return state_->device->info.environment.target == compiler::Target::spirv
               ? compiler::spirv::disassemble(compiler::spirv::words_of(state_->code, label()))
               : state_->code;
}
const Source& Kernel::source() const { return state_->source; }
const KernelOptions& Kernel::options() const { return state_->options; }

} // namespace kernlet
