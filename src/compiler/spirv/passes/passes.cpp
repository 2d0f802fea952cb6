#include "compiler/spirv/passes/passes.hpp"

#include "compiler/debugging.hpp"
#include "compiler/spirv/passes/matrices.hpp"
#include "compiler/spirv/passes/reports.hpp"
#include "core/input_limits.hpp"

namespace kernlet::compiler::passes {

void run_passes(Module& module, Program& program, Sites& sites, const KernelOptions& options,
                const Environment& environment) {
    const bool vulkan = environment.target == Target::spirv;
    const Extent size = program.group_size.value_or(Extent{});

    keep_entry(module, program.entry);
    check_inlined_length(module);
    use_core_instructions(module);
    // WGSL defines these, and MSL comes with its checks.
    if (sites.checks.undefined && program.language != Language::wgsl &&
        program.language != Language::msl) {
        check_undefined(module);
    }
    lower_addresses(module, program, sites.checks);
    split_binding_arrays(module, program, sites.checks);
    lay_out_tiles(module, size, environment);
    const bool exact = options.exact.value_or(!knows_of_groups(module));
    if (environment.driver != Driver::other) {
        hide_wrapping_counters(module);
    }
    match_group_strides(module, environment.target);
    check_thread_memory(module, program.language == Language::msl ? input_limits::msl_thread_memory
                                                                  : input_limits::thread_memory);
    // MSL comes with its guards.
    if (program.language != Language::msl) {
        specialize_pointer_parameters(module);
        note_measured_arrays(module, program);
        check_bounds(module);
    }
    prepare_matrices(module, program, sites.checks, environment);
    if (vulkan) {
        check_texel_bounds(module);
    }
    if (exact && size != Extent{1, 1, 1}) {
        silence_surplus_threads(module, size);
        program.reads_wanted = true;
    }
    add_reports(module, program, sites, environment);
    if (program.language == Language::glsl) {
        zero_variables(module, false);
    }
    if (environment.target != Target::cpu) {
        fence_lockstep_reductions(module);
    }
    if (vulkan && environment.driver == Driver::nvidia) {
        hide_wide_sums(module);
    }
    if (vulkan) {
        expand_remainders(module);
        widen_exponents(module);
        keep_signalling_nans(module);
        keep_bfloat16_in_integers(module);
        simplify_group_types(module);
        if (!environment.features.contains("subgroups_clustered")) {
            split_clusters(module, environment.limits.max_subgroup_size);
        }
    }
    zero_group_memory(module, size, zeroes_variables(program.language));
    if (sites.checks.barrier && program.language != Language::msl) {
        mark_early_returns(module);
    }
    if (vulkan) {
        tidy_size_queries(module);
        share_accesses(module,
                       program.language == Language::wgsl || program.language == Language::msl);
        expand_guards(module, environment.features);
    }
}

} // namespace kernlet::compiler::passes
