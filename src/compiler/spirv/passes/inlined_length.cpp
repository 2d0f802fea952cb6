#include "compiler/spirv/passes/passes.hpp"
#include "core/input_limits.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::passes {

void check_inlined_length(const Module& module) {
    std::map<spirv::Id, double> lengths;
    double own = 0;
    const auto length_of = [&](const auto& self, spirv::Id id) -> double {
        if (!lengths.contains(id)) {
            const auto& code = module.functions.at(id).code;
            double length = code.size();
            own += length;
            for (const spirv::Instruction& each : code) {
                length += each.op == spv::OpFunctionCall ? self(self, each[0]) : 0;
            }
            lengths[id] = length;
        }
        return lengths[id];
    };
    const double inlined = length_of(length_of, module.entry());
    if (inlined >
        std::max<double>(input_limits::inlined_instructions, input_limits::inlined_growth * own)) {
        throw module.error(
            fmt::format("with its calls inlined, the shader has {:.3g} instructions, past the "
                        "limit of {} times its own. Make a loop of what repeats.",
                        inlined, input_limits::inlined_growth));
    }
}

} // namespace kernlet::compiler::passes
