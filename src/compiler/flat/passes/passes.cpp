#include "compiler/flat/passes/passes.hpp"

namespace kernlet::compiler::flat {

void optimize(Code& code, Stages& stages, const Unrolling& unrolling) {
    // Each round takes one level of nested loops or branches.
    constexpr int most_rounds = 8;
    const std::set<BlockId> none;
    for (int round = 0; round < most_rounds; ++round) {
        stages.run("promote_variables", promote_variables, code);
        stages.run("simplify", simplify, code, none);
        // A check or a debugger sees each access.
        if (code.keeps_calls) {
            stages.run("simplify", simplify, code, none);
        } else {
            stages.run("reuse_loads", reuse_loads, code);
        }
        const auto loops = loops_to_unroll(code, unrolling);
        if (loops.empty()) {
            break;
        }
        stages.run("unroll", simplify, code, loops);
    }
    for (int round = 0;
         round < most_rounds && !code.keeps_calls && select_instead_of_branching(code); ++round) {
        stages.note("select_instead_of_branching", code);
        stages.run("simplify", simplify, code, none);
    }
}

} // namespace kernlet::compiler::flat
