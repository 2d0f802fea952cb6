#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/layout.hpp"
#include "compiler/spirv/passes/passes.hpp"

#include <algorithm>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

class Widener {
  public:
    explicit Widener(Module& module) : module_(module), layouts_(module) {}

    void run() {
        std::vector<Id> variables;
        for (const Instruction& each : module_.globals) {
            if (each.op == spv::OpVariable && each[0] == spv::StorageClassWorkgroup) {
                variables.push_back(each.result);
            }
        }
        for (const Id variable : variables) {
            if (const Id type = module_.pointee_of(variable); widened(type) != type) {
                const bool zeroed = module_.definition(variable).operands.size() > 1;
                module_.redeclare(variable, spv::StorageClassWorkgroup, widened(type),
                                  zeroed ? module_.zero(widened(type)) : 0);
                declared_[variable] = type;
            }
        }
        if (!declared_.empty()) {
            rewrite(module_, [&](Builder& code, Instruction& each) { visit(code, each); });
        }
    }

  private:
    bool has_layout(Id type) const {
        return module_.decoration(type, spv::DecorationArrayStride) ||
               module_.decoration(type, spv::DecorationOffset, 0);
    }

    /// The type with a uint for each bool in it, and with no layout.
    Id widened(Id type) {
        if (const auto known = widened_.find(type); known != widened_.end()) {
            return known->second;
        }
        const Instruction& declared = module_.definition(type);
        Operands operands = declared.operands;
        for (Operand& operand : operands) {
            if (operand.is_id && module_.definition(operand).type == 0) {
                operand = widened(operand);
            }
        }
        return widened_[type] =
                   declared.op == spv::OpTypeBool ? module_.uint_type()
                   : std::ranges::equal(operands, declared.operands) && !has_layout(type)
                       ? type
                       : module_.type(declared.op, operands);
    }

    /// `value` as the type `to`, which is its own type with bools widened, or the other way round.
    Id convert(Builder& code, Id value, Id to) {
        const Id from = module_.type_of(value);
        if (from == to) {
            return value;
        }
        if (to == module_.bool_type()) {
            return code.test(spv::OpINotEqual, {value, module_.constant(0)});
        }
        if (from == module_.bool_type()) {
            return code.uint(spv::OpSelect, {value, module_.constant(1), module_.constant(0)});
        }
        Operands parts;
        for (std::uint32_t i = 0; i < layouts_.of(to).parts; ++i) {
            const Id part =
                code.value(spv::OpCompositeExtract, module_.part_of(from, i), {value, literal(i)});
            parts.emplace_back(convert(code, part, module_.part_of(to, i)));
        }
        return code.value(spv::OpCompositeConstruct, to, parts);
    }

    void visit(Builder& code, Instruction& each) {
        const auto is_widened = [&](std::size_t operand) {
            return declared_.contains(each[operand]);
        };
        if (each.op == spv::OpCopyMemory && (is_widened(0) || is_widened(1))) {
            const Id value = convert(code, code.load(each[1]), module_.pointee_of(each[0]));
            each = {spv::OpStore, 0, 0, {each[0], value}, each.line, each.guard};
        } else if ((is_access_chain(each.op) || each.op == spv::OpCopyObject) && is_widened(0)) {
            const Id type = declared_[each.result] = module_.pointee_of(each.result);
            each.type = module_.pointer_type(spv::StorageClassWorkgroup, widened(type));
            module_.set_type(each.result, each.type);
        } else if (each.op == spv::OpStore && is_widened(0)) {
            each.operands[1] = convert(code, each[1], module_.pointee_of(each[0]));
        } else if (each.op == spv::OpLoad && is_widened(0)) {
            const Id stored = code.load(each[0]);
            code.function.code.back().guard = each.guard;
            each = {spv::OpCopyObject, each.type, each.result, {convert(code, stored, each.type)}};
        }
        code.keep(std::move(each));
    }

    Module& module_;
    Layouts layouts_;
    std::unordered_map<Id, Id> widened_;
    /// For each pointer into a changed variable, the type that it used to point at.
    std::unordered_map<Id, Id> declared_;
};

/// Whether a pointer to group memory is passed on, where this pass could not follow it.
bool passes_group_pointers(const Module& module) {
    return module.capabilities.contains(spv::CapabilityVariablePointers) ||
           std::ranges::any_of(module.functions, [&](const auto& function) {
               return std::ranges::any_of(function.second.parameters, [&](const Instruction& each) {
                   const Instruction& type = module.definition(each.type);
                   return type.op == spv::OpTypePointer && type[0] == spv::StorageClassWorkgroup;
               });
           });
}

} // namespace

void simplify_group_types(Module& module) {
    if (!passes_group_pointers(module) &&
        !module.capabilities.contains(spv::CapabilityWorkgroupMemoryExplicitLayoutKHR)) {
        Widener(module).run();
    }
}

} // namespace kernlet::compiler::passes
