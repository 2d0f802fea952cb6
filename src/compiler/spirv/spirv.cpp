#include "compiler/spirv/spirv.hpp"

#include "compiler/passes/passes.hpp"
#include "compiler/source/language.hpp"
#include "compiler/spirv/capabilities.hpp"
#include "compiler/spirv/reflect.hpp"
#include "compiler/spirv/tools.hpp"
#include "core/text.hpp"

#include <algorithm>

namespace kernlet::shader::spirv {
namespace {

void validate(const Words& words, const std::string& file, bool scalar_layout,
              std::string_view when = "") {
    if (const auto fault = first_fault(words, scalar_layout)) {
        throw CompileError(
            concat(file, ": the SPIR-V is not valid for Vulkan", when, ": ", *fault));
    }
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

Shader load(const Words& words, const std::string& file, const KernelOptions& options,
            const Environment& environment) {
    const bool vulkan = environment.target == Target::spirv;
    const bool scalar_layout = !vulkan || environment.features.contains("scalar_layout");
    validate(words, file, scalar_layout);
    Module module(words, file);
    if (vulkan && words[1] > environment.spirv_version) {
        throw module.error(concat("the SPIR-V is version 1.", (words[1] >> 8) & 0xFF, ", but ",
                                  environment.device, " reads up to 1.",
                                  (environment.spirv_version >> 8) & 0xFF));
    }
    const auto names = entry_names(module);
    const std::string entry = choose_entry(names, options.entry, file);
    const Id function = module.entries()[std::ranges::find(names, entry) - names.begin()].second;
    check_capabilities(module, function, environment);

    const auto constants = set_constants(declared_constants(module), options, file);
    if (has_specialization(module)) {
        passes::specialize(module, constants);
        validate(module.words(), file, scalar_layout, " with these constants");
    }
    Reflection reflection = reflect(module, function);
    check_group(reflection.group_size, reflection.group_memory, environment, file);
    return {std::move(module),
            {.entry = entry,
             .bindings = std::move(reflection.bindings),
             .group_size = reflection.group_size}};
}

} // namespace kernlet::shader::spirv
