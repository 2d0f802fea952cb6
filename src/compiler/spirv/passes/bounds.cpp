#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/passes/passes.hpp"

#include <spirv/unified1/GLSL.std.450.h>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

/// What is known of a pointer to a part of a variable.
struct Part {
    /// Whether every index on the way is in range; 0 if that is certain.
    Id inside = 0;
    /// For a runtime-sized array, the pointer to its struct and its place there.
    Id block = 0;
    std::uint32_t member = 0;
};

class Checker {
  public:
    explicit Checker(Module& module) : module_(module) {}

    void visit(Builder& code, Instruction& each) {
        if (is_access_chain(each.op)) {
            parts_[each.result] = follow(code, each);
        } else if (each.op == spv::OpCopyObject && parts_.contains(each[0])) {
            parts_[each.result] = Part(parts_[each[0]]);
        } else if (each.op == spv::OpLoad || each.op == spv::OpStore || is_atomic(each.op)) {
            each.guard = code.both(each.guard, inside(each[0]));
        } else if (each.op == spv::OpCopyMemory && (inside(each[0]) || inside(each[1]))) {
            const Id value = code.load(each[1]);
            code.function.code.back().guard = inside(each[1]);
            each = {spv::OpStore, 0, 0, {each[0], value}, each.line, inside(each[0])};
        } else if (each.op == spv::OpVectorExtractDynamic) {
            const Id length = module_.constant(module_.definition(module_.type_of(each[0]))[1]);
            each.guard = below(code, each[1], length);
        } else if (writes_second_result(each) && inside(each[3])) {
            return split_results(code, each);
        }
        code.keep(std::move(each));
    }

  private:
    Id inside(Id pointer) const {
        const auto found = parts_.find(pointer);
        return found == parts_.end() ? 0 : found->second.inside;
    }

    Part follow(Builder& code, const Instruction& chain) {
        const auto known = parts_.find(chain[0]);
        Part part = known == parts_.end() ? Part{} : known->second;
        Id type = module_.pointee_of(chain[0]);
        for (std::size_t i = 1; i < chain.operands.size(); ++i) {
            const Instruction& composite = module_.definition(type);
            std::uint32_t member = 0;
            Id length = 0;
            if (composite.op == spv::OpTypeStruct) {
                member = module_.integer(chain[i]);
                // Nothing says where the array behind a decode function's pointer ends.
                const bool is_decoded =
                    module_.storage_of(chain[0]) == spv::StorageClassPhysicalStorageBuffer;
                part.block = i == 1 && !is_decoded ? chain[0] : 0;
                part.member = member;
            } else if (composite.op == spv::OpTypeRuntimeArray && part.block != 0) {
                length = code.uint(spv::OpArrayLength, {part.block, literal(part.member)});
            } else if (composite.op == spv::OpTypeArray) {
                length = module_.constant(module_.integer(composite[1]));
            } else if (composite.op == spv::OpTypeVector || composite.op == spv::OpTypeMatrix) {
                length = module_.constant(composite[1]);
            } else if (composite.op == spv::OpTypeCooperativeMatrixKHR) {
                length = code.uint(spv::OpCooperativeMatrixLengthKHR, {type});
            }
            if (length != 0) {
                part.inside = code.both(part.inside, below(code, chain[i], length));
            }
            type = module_.part_of(type, member);
        }
        return part;
    }

    /// Whether `index` is from 0 to `length` - 1; 0 if that is certain.
    Id below(Builder& code, Id index, Id length) {
        const auto known = module_.constant_bits(index), end = module_.constant_bits(length);
        const Instruction& type = module_.definition(module_.type_of(index));
        if (known && end && *known < *end && *known >> (type[0] - 1) == 0) {
            return 0;
        }
        if (type[0] < 32) {
            index = code.uint(type[1] ? spv::OpSConvert : spv::OpUConvert, {index});
        } else if (type[0] == 64) {
            const Id wide = module_.type(spv::OpTypeInt, {literal(64), literal(0)});
            length = code.value(spv::OpUConvert, wide, {length});
        }
        return code.test(spv::OpULessThan, {index, length});
    }

    bool writes_second_result(const Instruction& each) const {
        return each.op == spv::OpExtInst && module_.set_of(each) == "GLSL.std.450" &&
               (each[1] == GLSLstd450Modf || each[1] == GLSLstd450Frexp);
    }

    /// Leaves the store of modf's or frexp's second result as an instruction that takes a guard.
    void split_results(Builder& code, const Instruction& each) {
        const Id second = module_.pointee_of(each[3]);
        const Id pair = module_.declare(spv::OpTypeStruct, 0, {each.type, second});
        const auto function =
            each[1] == GLSLstd450Modf ? GLSLstd450ModfStruct : GLSLstd450FrexpStruct;
        const Id both = code.value(spv::OpExtInst, pair, {each[0], literal(function), each[2]});
        code.keep({spv::OpCompositeExtract, each.type, each.result, {both, literal(0)}, each.line});
        const Id stored = code.value(spv::OpCompositeExtract, second, {both, literal(1)});
        code.add(spv::OpStore, {each[3], stored}).guard = inside(each[3]);
    }

    Module& module_;
    std::unordered_map<Id, Part> parts_;
};

} // namespace

void note_measured_arrays(const Module& module, Program& program) {
    for (const auto& [id, function] : module.functions) {
        for (const Instruction& each : function.code) {
            if (each.op != spv::OpArrayLength) {
                continue;
            }
            const auto group = module.decoration(each[0], spv::DecorationDescriptorSet).value_or(0);
            const auto index = module.decoration(each[0], spv::DecorationBinding);
            for (Binding& binding : program.bindings) {
                binding.measured |= binding.kind == BindingKind::storage &&
                                    binding.group == group && binding.index == index;
            }
        }
    }
}

void check_bounds(Module& module) {
    Checker checker(module);
    rewrite(module, [&](Builder& code, Instruction& each) { checker.visit(code, each); });
}

} // namespace kernlet::compiler::passes
