#include "compiler/spirv/spirv.hpp"

#include "compiler/read/source/language.hpp"
#include "compiler/spirv/capabilities.hpp"
#include "compiler/spirv/layout.hpp"
#include "compiler/spirv/passes/passes.hpp"
#include "compiler/spirv/reflect.hpp"
#include "compiler/spirv/tools.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::compiler::spirv {
namespace {

void validate(const Words& words, const std::string& file, bool scalar_layout) {
    check_type_sizes(words, file);
    if (const auto fault = first_fault(words, scalar_layout)) {
        throw CompileError(fmt::format("{}: the SPIR-V is not valid for Vulkan: {}", file, *fault));
    }
}

/// In the shader's own names, what constants have done to a member of a struct, if anything.
std::optional<std::string> misfit_of(const Module& module, Layouts& layouts, Id structure,
                                     std::uint32_t member) {
    const auto quoted = [&](std::uint32_t index) {
        const std::string name = module.name(structure, index);
        return name.empty() ? fmt::format("'member{}'", index) : fmt::format("'{}'", name);
    };
    const Id type = module.part_of(structure, member);
    for (const Instruction* array = &module.definition(type);
         array->op == spv::OpTypeArray || array->op == spv::OpTypeRuntimeArray;
         array = &module.definition((*array)[0])) {
        if (array->op == spv::OpTypeArray && std::int32_t(module.integer((*array)[1])) < 1) {
            return fmt::format("{} has a length of less than 1", quoted(member));
        }
        if (layouts.of((*array)[0]).size > layouts.of(array->result).stride) {
            return fmt::format("the elements of {} run into each other. Compile the shader with a "
                               "larger default for their length.",
                               quoted(member));
        }
    }
    const std::vector<std::uint64_t>& offsets = layouts.of(structure).offsets;
    for (std::uint32_t other = 0; other < offsets.size(); ++other) {
        if (offsets[other] > offsets[member] &&
            offsets[other] < offsets[member] + layouts.of(type).size) {
            return fmt::format(
                "{} runs into {} at byte {}. Put it last, or give {} a larger offset.",
                quoted(member), quoted(other), offsets[other], quoted(other));
        }
    }
    return std::nullopt;
}

void validate_specialized(const Module& module, bool scalar_layout) {
    const auto fault = first_fault(module.words(), scalar_layout);
    if (!fault) {
        return;
    }
    Layouts layouts(module);
    for (const Instruction& each : module.globals) {
        for (std::uint32_t i = 0; each.op == spv::OpTypeStruct && i < each.operands.size(); ++i) {
            if (const auto misfit = misfit_of(module, layouts, each.result, i)) {
                throw module.error(fmt::format("with these constants, {}", *misfit));
            }
        }
    }
    throw module.error(
        fmt::format("the SPIR-V is not valid for Vulkan with these constants: {}", *fault));
}

std::vector<std::string> entry_names(const Module& module) {
    std::vector<std::string> names;
    for (auto& [name, function] : module.entries()) {
        names.push_back(std::move(name));
    }
    return names;
}

bool has_specialization(const Module& module) {
    return std::ranges::any_of(module.globals, [](const Instruction& each) {
        return (each.op >= spv::OpSpecConstantTrue && each.op <= spv::OpSpecConstantOp) ||
               each.op == spv::OpConstantCompositeReplicateEXT ||
               each.op == spv::OpSpecConstantCompositeReplicateEXT;
    });
}

} // namespace

std::vector<std::string> entries(const Source& source) {
    const std::string file = name_of(source);
    const Words words = words_of(source.code, file);
    validate(words, file, true);
    return entry_names({words, file});
}

Shader load(const Words& words, Language language, const std::string& file,
            const KernelOptions& options, const Environment& environment, void (*rename)(Module&)) {
    const bool vulkan = environment.target == Target::spirv;
    const bool scalar_layout = !vulkan || environment.features.contains("scalar_layout");
    validate(words, file, scalar_layout);
    Module module(words, file);
    if (vulkan && words[1] > environment.spirv_version) {
        throw module.error(fmt::format("the SPIR-V is version 1.{}, but {} reads up to 1.{}",
                                       (words[1] >> 8) & 0xFF, environment.device,
                                       (environment.spirv_version >> 8) & 0xFF));
    }
    if (rename) {
        rename(module);
    }
    const auto names = entry_names(module);
    const std::string entry = choose_entry(names, options.entry, file);
    const Id function = module.entries()[std::ranges::find(names, entry) - names.begin()].second;
    check_capabilities(module, function, environment);

    const auto constants = set_constants(declared_constants(module), options, file);
    if (has_specialization(module)) {
        passes::specialize(module, constants);
        validate_specialized(module, scalar_layout);
    }
    Reflection reflection = reflect(module, function, language);
    check_group(reflection.group_size, reflection.group_memory, environment, file);
    return {std::move(module),
            {.entry = entry,
             .bindings = std::move(reflection.bindings),
             .group_size = reflection.group_size}};
}

} // namespace kernlet::compiler::spirv
