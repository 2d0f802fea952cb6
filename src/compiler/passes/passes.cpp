#include "compiler/passes/passes.hpp"

#include "compiler/passes/matrices.hpp"
#include "compiler/passes/reports.hpp"

namespace kernlet::shader::passes {

void run_passes(Module& module, Program& program, Sites& sites, const Environment& environment) {
    const bool vulkan = environment.target == Target::spirv;
    const bool from_text = program.language != Language::spirv;

    keep_entry(module, program.entry);
    use_core_instructions(module);
    if (from_text || !vulkan || sites.checks.bounds) {
        check_thread_memory(module);
        specialize_pointer_parameters(module);
        check_bounds(module);
    }
    prepare_matrices(module, program, environment);
    if (from_text && vulkan) {
        check_texel_bounds(module);
    }
    if (program.exact) {
        silence_surplus_threads(module);
    }
    add_reports(module, program, sites, environment.target);
    if (program.language == Language::glsl) {
        zero_thread_memory(module);
        truncate_remainders(module);
    }
    if (environment.target != Target::cpu) {
        fence_lockstep_reductions(module);
    }
    if (vulkan) {
        expand_remainders(module);
        keep_bfloat16_in_integers(module);
        simplify_group_types(module);
        if (!environment.features.contains("subgroups_clustered")) {
            split_clusters(module, environment.limits.max_subgroup_size);
        }
    }
    zero_group_memory(module, program.group_size.value_or(Extent{}), from_text);
    if (sites.checks.barrier) {
        mark_early_returns(module);
    }
    if (vulkan) {
        tidy_size_queries(module);
        expand_guards(module, environment.features);
    }
}

} // namespace kernlet::shader::passes
