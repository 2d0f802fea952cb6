// Barriers that a kernel can do without, and those that it lacks.

#include <algorithm>

#include "compiler/read/llvm/importer.hpp"
#include "compiler/spirv/builder.hpp"

namespace kernlet::compiler::llvm {

using namespace spv;

void thin_lane_barriers(Draft& draft, spirv::Function& function) {
    // The barriers since the block's start or its last store. The first and the last stay.
    std::vector<spirv::Instruction*> barriers;
    for (spirv::Instruction& each : function.code) {
        if (each.op == OpControlBarrier && each[0] == draft.uint(ScopeSubgroup)) {
            if (barriers.size() > 1 && barriers.back()->operands[2] == each[2]) {
                barriers.back()->op = OpNop;
            }
            barriers.push_back(&each);
        } else if (each.type == 0 || spirv::is_atomic(each.op) ||
                   (each.op == OpLoad && each.operands.size() > 1 &&
                    (each[1] & MemoryAccessVolatileMask) != 0)) {
            barriers.clear();
        }
    }
    std::erase_if(function.code, [](const spirv::Instruction& each) { return each.op == OpNop; });
}

void let_all_read_first(Draft& draft, spirv::Function& function) {
    std::vector<spirv::Instruction>& code = function.code;
    std::unordered_map<Id, Id> variables;
    // Since the last barrier: the group's variables that its own block has read, and the first
    // operation among lanes after that.
    std::set<Id> read;
    std::size_t barrier = 0, exchange = 0;
    bool is_its_block = false;
    std::unordered_map<Id, spirv::Instruction> added;
    for (std::size_t i = 0; i < code.size(); ++i) {
        const spirv::Instruction& each = code[i];
        if (each.op == OpRawAccessChainNV &&
            draft.module.storage_of(each.result) == StorageClassWorkgroup) {
            variables[each.result] = each[0];
        } else if (each.op == OpControlBarrier && each[0] == draft.uint(ScopeWorkgroup)) {
            read.clear();
            barrier = i;
            exchange = 0;
            is_its_block = true;
        } else if (each.op == OpLabel) {
            is_its_block = false;
        } else if (each.op == OpLoad && is_its_block && variables.contains(each[0])) {
            read.insert(variables[each[0]]);
            exchange = 0;
        } else if (each.op >= OpGroupNonUniformIAdd && each.op <= OpGroupNonUniformBitwiseXor &&
                   is_its_block && !read.empty()) {
            exchange = exchange != 0 ? exchange : i;
        } else if (each.op == OpStore && !is_its_block && exchange != 0 &&
                   variables.contains(each[0]) && read.contains(variables[each[0]])) {
            added[code[exchange].result] = code[barrier];
        }
    }
    spirv::rewrite(draft.module, function, [&](spirv::Builder& to, spirv::Instruction& each) {
        if (added.contains(each.result)) {
            to.keep(added[each.result]);
        }
        to.keep(std::move(each));
    });
}

} // namespace kernlet::compiler::llvm
