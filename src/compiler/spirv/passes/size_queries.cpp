#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/passes/passes.hpp"

#include <algorithm>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

/// naga asks a storage image for its layers at a mip level, which Vulkan forbids.
void mend_query(const Module& module, Instruction& each) {
    if (each.op == spv::OpImageQuerySizeLod && module.definition(module.type_of(each[0]))[5] == 2) {
        each.op = spv::OpImageQuerySize;
        each.operands.pop_back();
    }
}

/// Drivers do not move a query out of a branch or a loop, and it costs as much as a load.
void hoist_queries(const Module& module, Function& function) {
    auto& code = function.code;
    auto end = std::find_if(code.begin() + 1, code.end(),
                            [](const Instruction& each) { return each.op == spv::OpLabel; });
    std::set<Id> early;
    const auto note = [&](const Instruction& each) { early.insert(each.result); };
    std::ranges::for_each(function.parameters, note);
    std::for_each(code.begin(), end, note);

    end -= end[-2].op == spv::OpSelectionMerge ? 2 : 1;
    std::stable_partition(end, code.end(), [&](const Instruction& each) {
        return (each.op == spv::OpImageQueryLevels || each.op == spv::OpImageQuerySize ||
                (each.op == spv::OpImageQuerySizeLod && module.constant_bits(each[1]) == 0)) &&
               early.contains(each[0]);
    });
}

} // namespace

void tidy_size_queries(Module& module) {
    if (!module.capabilities.contains(spv::CapabilityImageQuery)) {
        return;
    }
    for (auto& [id, function] : module.functions) {
        for (Instruction& each : function.code) {
            mend_query(module, each);
        }
        hoist_queries(module, function);
    }
}

} // namespace kernlet::compiler::passes
