#include "compiler/spirv/passes/reports.hpp"
#include "compiler/spirv/tensor_transfer.hpp"

#include <algorithm>
#include <spirv/unified1/GLSL.std.450.h>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

/// How many instructions before a selection its operands are looked for.
constexpr std::ptrdiff_t operand_reach = 100;

bool only_computes(spv::Op op) {
    return (op >= spv::OpConvertFToU && op <= spv::OpDot) ||
           (op >= spv::OpShiftRightLogical && op <= spv::OpNot) ||
           (op >= spv::OpVectorShuffle && op <= spv::OpCompositeInsert);
}

bool may_change_memory(const Instruction& each) {
    return each.op == spv::OpStore || each.op == spv::OpCopyMemory ||
           (is_atomic(each.op) && each.op != spv::OpAtomicLoad) || each.op == spv::OpFunctionCall ||
           each.op == spv::OpControlBarrier || each.op == spv::OpMemoryBarrier ||
           each.op == spv::OpCooperativeMatrixStoreKHR ||
           each.op == spv::OpCooperativeMatrixStoreTensorNV || element_function(each) != 0;
}

class ReadSinker {
  public:
    ReadSinker(const Module& module, Function& function, ChosenReads& reads)
        : module_(module), code_(function.code), reads_(reads) {
        for (const Instruction& each : code_) {
            for (const Operand& operand : each.operands) {
                uses_[operand] += operand.is_id ? 1 : 0;
            }
            // Before SPIR-V 1.4, a selection of vectors takes its condition once for each lane.
            if (each.op == spv::OpCompositeConstruct && !each.operands.empty() &&
                std::ranges::all_of(each.operands, [&](Id part) { return part == each[0]; })) {
                repeated_[each.result] = each[0];
            }
        }
    }

    void run() {
        for (auto each = code_.begin(); each != code_.end(); ++each) {
            if (each->op != spv::OpSelect) {
                continue;
            }
            const Id given = (*each)[0],
                     condition = repeated_.contains(given) ? repeated_[given] : given;
            if (module_.definition(module_.type_of(condition)).op == spv::OpTypeBool) {
                sink(each, (*each)[1], {condition, true});
                sink(each, (*each)[2], {condition, false});
            }
        }
    }

  private:
    bool is_shared(Id pointer) const {
        const auto storage = module_.storage_of(pointer);
        return storage == spv::StorageClassWorkgroup || storage == spv::StorageClassStorageBuffer ||
               storage == spv::StorageClassUniform;
    }

    bool can_be_passed(const Instruction& each) const {
        if (each.op == spv::OpFunctionCall) { // naga divides by a call
            return std::ranges::none_of(module_.functions.at(each[0]).code, may_change_memory);
        }
        const bool stores =
            each.op == spv::OpExtInst && (each[1] == GLSLstd450Modf || each[1] == GLSLstd450Frexp);
        return each.op != spv::OpLabel && !stores && !may_change_memory(each);
    }

    /// Moves what only serves one operand of a selection right before it, where the choice is
    /// known.
    void sink(std::vector<Instruction>::iterator selection, Id operand, Choice choice) {
        std::set<Id> needed{operand}, moved;
        auto first = selection;
        for (; selection - first < operand_reach && can_be_passed(first[-1]); --first) {
            const Instruction& each = first[-1];
            if (!needed.contains(each.result) || uses_[each.result] != 1) {
                continue;
            }
            // A thread's own scalars stay values only while their loads have no guard.
            if ((each.op == spv::OpLoad || each.op == spv::OpAtomicLoad) &&
                (each.guard != 0 || is_shared(each[0]))) {
                reads_[each.result] = choice;
                moved.insert(each.result);
            } else if (only_computes(each.op)) {
                std::ranges::copy_if(each.operands, std::inserter(needed, needed.end()),
                                     &Operand::is_id);
                moved.insert(each.result);
            }
        }
        std::stable_partition(first, selection, [&](const Instruction& each) {
            return !moved.contains(each.result);
        });
    }

    const Module& module_;
    std::vector<Instruction>& code_;
    ChosenReads& reads_;
    std::unordered_map<Id, std::uint32_t> uses_;
    std::unordered_map<Id, Id> repeated_;
};

} // namespace

ChosenReads sink_chosen_reads(Module& module) {
    ChosenReads reads;
    for (auto& [id, function] : module.functions) {
        ReadSinker(module, function, reads).run();
    }
    return reads;
}

} // namespace kernlet::compiler::passes
