#include "backends/vulkan/moltenvk_translator.hpp"

#include "compiler/spirv/builder.hpp"

namespace kernlet::backend::vulkan::moltenvk {
namespace {

using namespace compiler::spirv;

/// An array with more is not taken apart, since the code would grow too long.
constexpr std::uint64_t most_elements = 1024;

/// At a chain with no index, the translator stops looking for the built-in values that are read.
void skip_empty_chains(Module& module) {
    std::unordered_map<Id, Id> bases;
    rewrite(module, [&](Builder& code, Instruction& each) {
        if (is_access_chain(each.op) && each.operands.size() == 1 &&
            each.type == module.type_of(each[0])) {
            bases[each.result] = each[0];
        } else {
            code.keep(std::move(each));
        }
    });
    // Apart, since a phi may come before its operand.
    rewrite(module, [&](Builder& code, Instruction& each) {
        for (Operand& operand : each.operands) {
            while (operand.is_id && bases.contains(operand)) {
                operand = bases[operand];
            }
        }
        code.keep(std::move(each));
    });
}

/// It hands a function the variables that it uses, but overlooks an atomic load. The plain load
/// that this adds has no user, so it leaves no code.
void mention_atomic_variables(Module& module) {
    rewrite(module, [&](Builder& code, Instruction& each) {
        if (each.op == spv::OpAtomicLoad && module.global(each[0])) {
            code.load(each[0]);
        }
        code.keep(std::move(each));
    });
}

bool is_array(const Module& module, Id type) {
    return module.definition(type).op == spv::OpTypeArray;
}

bool is_short_array(const Module& module, Id type) {
    std::uint64_t count = 1;
    for (Id part = type; is_array(module, part) && count <= most_elements;
         part = module.part_of(part, 0)) {
        count *= module.operands_to_construct(part);
    }
    return is_array(module, type) && count <= most_elements;
}

Id element_of(Builder& code, Id array, std::uint32_t index) {
    const Id type = code.module.part_of(code.module.type_of(array), index);
    return code.value(spv::OpCompositeExtract, type, {array, literal(index)});
}

Operands copied_elements(Builder& code, Id array) {
    const Module& module = code.module;
    Operands elements;
    for (std::uint32_t i = 0; i < module.operands_to_construct(module.type_of(array)); ++i) {
        const Id element = element_of(code, array, i), type = module.type_of(element);
        elements.emplace_back(is_array(module, type) ? code.value(spv::OpCompositeConstruct, type,
                                                                  copied_elements(code, element))
                                                     : element);
    }
    return elements;
}

/// A buffer's array is one of C's, and a phi's is a class, which it cannot be assigned to. Each
/// bounds check of a load has such a phi.
void copy_arrays_for_phis(Module& module) {
    std::set<Id> merged;
    for (const auto& [id, function] : module.functions) {
        for (const Instruction& each : function.code) {
            if (each.op == spv::OpPhi && is_short_array(module, each.type)) {
                merged.insert(each.operands.begin(), each.operands.end());
            }
        }
    }
    rewrite(module, [&](Builder& code, Instruction& each) {
        if (each.op == spv::OpLoad && merged.contains(each.result)) {
            each.operands = copied_elements(code, code.value(each.op, each.type, each.operands));
            each.op = spv::OpCompositeConstruct;
        }
        code.keep(std::move(each));
    });
}

/// It confuses those two kinds of array too where a thread's own holds structs with offsets.
void store_structs_one_by_one(Module& module) {
    rewrite(module, [&](Builder& code, Instruction& each) {
        const Id type = each.op == spv::OpStore ? module.type_of(each[1]) : 0;
        if (type == 0 || !is_short_array(module, type) ||
            module.definition(module.part_of(type, 0)).op != spv::OpTypeStruct ||
            (module.storage_of(each[0]) != spv::StorageClassFunction &&
             module.storage_of(each[0]) != spv::StorageClassPrivate)) {
            return code.keep(std::move(each));
        }
        const Id pointer = module.pointer_type(module.storage_of(each[0]), module.part_of(type, 0));
        for (std::uint32_t i = 0; i < module.operands_to_construct(type); ++i) {
            const Id place = code.value(spv::OpAccessChain, pointer, {each[0], module.constant(i)});
            code.add(spv::OpStore, {place, element_of(code, each[1], i)});
        }
    });
}

Words without_names(const Words& words) {
    constexpr std::size_t header = 5;
    Words kept(words.begin(), words.begin() + header);
    for (auto each = words.begin() + header; each != words.end();) {
        const std::uint32_t op = *each & spv::OpCodeMask;
        const auto next = each + (*each >> spv::WordCountShift);
        if (op != spv::OpName && op != spv::OpMemberName) {
            kept.insert(kept.end(), each, next);
        }
        each = next;
    }
    return kept;
}

} // namespace

Words translatable_words(Module& module) {
    skip_empty_chains(module);
    mention_atomic_variables(module);
    copy_arrays_for_phis(module);
    store_structs_one_by_one(module);
    Operands& entry = module.entry_points.front().operands;
    const Operands renamed = text_operands(entry_name);
    entry.erase(entry.begin() + 2, entry.end());
    entry.insert(entry.end(), renamed.begin(), renamed.end());
    return without_names(module.words());
}

} // namespace kernlet::backend::vulkan::moltenvk
