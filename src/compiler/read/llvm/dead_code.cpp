#include <unordered_set>

#include "compiler/read/llvm/draft.hpp"

namespace kernlet::compiler::llvm {

void remove_dead_code(spirv::Module& module, bool is_last,
                      const std::unordered_map<Id, Id>& reported_values) {
    spirv::Function& function = module.functions.at(module.entry());
    // For a value its instruction, and for a variable of the thread's own the stores to it too.
    std::unordered_multimap<Id, const spirv::Instruction*> sources;
    std::unordered_set<Id> own, needed;
    std::vector<const spirv::Instruction*> pending{&function.head};
    // A copy of a pointer is there to name its variable.
    const auto has_effect = [&](const spirv::Instruction& each) {
        return each.type == 0 ? each.op != spv::OpStore || !own.contains(each[0])
                              : spirv::is_atomic(each.op) ||
                                    (each.op == spv::OpCopyObject &&
                                     module.definition(each.type).op == spv::OpTypePointer) ||
                                    (module.definition(each.type).op == spv::OpTypeVoid &&
                                     !reported_values.contains(each.result));
    };
    const auto served = [&](const spirv::Instruction& each) -> Id {
        const auto reported = reported_values.find(each.result);
        return reported != reported_values.end() ? reported->second
               : each.type == 0                  ? each[0]
                                                 : each.result;
    };
    for (const spirv::Instruction& each : module.globals) {
        sources.emplace(each.result, &each);
    }
    for (const spirv::Instruction& each : function.code) {
        if (each.op == spv::OpVariable) {
            own.insert(each.result);
        }
        has_effect(each) ? pending.push_back(&each) : void(sources.emplace(served(each), &each));
    }
    const auto need = [&](Id id) {
        if (needed.insert(id).second) {
            for (auto [source, end] = sources.equal_range(id); source != end; ++source) {
                pending.push_back(source->second);
            }
        }
    };
    while (!pending.empty()) {
        const spirv::Instruction& each = *pending.back();
        pending.pop_back();
        need(each.type);
        need(each.guard);
        for (const spirv::Operand& operand : each.operands) {
            need(operand.is_id ? operand.word : 0);
        }
    }
    std::erase_if(function.code, [&](const spirv::Instruction& each) {
        return !has_effect(each) && !needed.contains(served(each));
    });
    std::erase_if(module.globals, [&](const spirv::Instruction& each) {
        return is_last && !needed.contains(each.result);
    });
    module.index_globals();
}

} // namespace kernlet::compiler::llvm
