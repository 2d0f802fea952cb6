#include "compiler/flat/passes/passes.hpp"

namespace kernlet::compiler::flat {

void optimize(Code& code, Stages& stages, std::size_t room) {
    // Each round takes one level of nested loops or branches.
    constexpr int most_rounds = 8;
    const std::set<BlockId> none;
    for (int round = 0; round < most_rounds; ++round) {
        stages.run("promote_variables", promote_variables, code);
        stages.run("simplify", simplify, code, none);
        const auto loops = loops_to_unroll(code, room);
        stages.run(loops.empty() ? "simplify" : "unroll", simplify, code, loops);
        if (loops.empty()) {
            break;
        }
    }
    for (int round = 0;
         round < most_rounds && !code.keeps_calls && select_instead_of_branching(code); ++round) {
        stages.note("select_instead_of_branching", code);
        stages.run("simplify", simplify, code, none);
    }
}

} // namespace kernlet::compiler::flat
