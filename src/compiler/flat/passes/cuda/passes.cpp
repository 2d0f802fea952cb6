#include "compiler/flat/passes/cuda/passes.hpp"

namespace kernlet::compiler::flat {

void lower_for_cuda(Code& code, const Program& program, const Environment& gpu, bool looping,
                    Stages& stages) {
    code.is_limited = false;
    Library library(Target::cuda);
    stages.run("settle_comparisons", settle_comparisons, code);
    stages.run("rejoin_lanes", rejoin_lanes, code);
    stages.run("lift_arrays", lift_arrays, code);
    stages.run("expand_library", expand_library, code, library, program, gpu);
    stages.run("read_values_early", read_values_early, code, program);
    stages.run("join_rounds", join_rounds, code);
    stages.run("divide_by_constants", divide_by_constants, code);
    stages.run("gather_constants", gather_constants, code, program, !looping);
    stages.run("expand_subgroups", expand_subgroups, code);
    stages.run("shape_accesses", shape_accesses, code);
    if (gpu.capability >= 80) {
        stages.run("pair_halves", pair_halves, code);
    }
    stages.run("enter_block", enter_block, code, gpu.capability, looping);
    stages.run("read_launch", read_launch, code, program, !looping);
    stages.run("simplify", simplify, code, std::set<BlockId>());
    stages.run("load_with_defaults", load_with_defaults, code);
    stages.run("reduce_logic", reduce_logic, code);
    stages.run("cut_into_parts", cut_into_parts, code, Target::cuda);
    // For the bools that pass between parts.
    if (has_parts(code)) {
        stages.run("shape_accesses", shape_accesses, code);
    }
    stages.run("grant_registers", grant_registers, code, program.language);
}

} // namespace kernlet::compiler::flat
