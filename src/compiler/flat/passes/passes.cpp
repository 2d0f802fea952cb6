#include "compiler/flat/passes/passes.hpp"

namespace kernlet::compiler::flat {

void optimize(Code& code, std::size_t room) {
    // Each round takes one level of nested loops or branches.
    constexpr int most_rounds = 8;
    for (int round = 0; round < most_rounds; ++round) {
        promote_variables(code);
        simplify(code);
        const auto loops = loops_to_unroll(code, room);
        simplify(code, loops);
        if (loops.empty()) {
            break;
        }
    }
    for (int round = 0;
         round < most_rounds && !code.keeps_calls && select_instead_of_branching(code); ++round) {
        simplify(code);
    }
}

} // namespace kernlet::compiler::flat
