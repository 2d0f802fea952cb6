#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/passes/passes.hpp"

#include <algorithm>
#include <utility>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

bool is_signalling_nan(const Module& module, const Instruction& constant) {
    const Instruction& type = module.definition(constant.type);
    const std::uint32_t size = constant[0] & 0x7fffffff;
    return type.op == spv::OpTypeFloat && type[0] == 32 && size > 0x7f800000 && size < 0x7fc00000;
}

/// Builds each of `constants`, which holds parts before their wholes, and maps it to that value.
std::map<Id, Id> build_from_bits(Builder& code, const std::vector<Id>& constants) {
    std::map<Id, Id> built;
    for (const Id id : constants) {
        const Instruction& constant = code.module.definition(id);
        if (constant.op == spv::OpConstant) {
            built[id] = code.as(constant.type, code.module.constant(constant[0]));
            continue;
        }
        Operands parts = constant.operands;
        for (Operand& part : parts) {
            part = built.contains(part) ? built[part] : Id{part};
        }
        built[id] = code.value(spv::OpCompositeConstruct, constant.type, parts);
    }
    return built;
}

} // namespace

void keep_signalling_nans(Module& module) {
    std::vector<Id> constants;
    std::set<Id> known;
    const auto is_known = [&](Id id) { return known.contains(id); };
    // Variables and their initial values, which become stores.
    std::vector<Operands> stores;
    const auto take_initializer = [&](Instruction& variable) {
        if (variable.operands.size() > 1 && is_known(variable[1])) {
            stores.push_back({variable.result, variable[1]});
            variable.operands.pop_back();
        }
    };
    for (Instruction& each : module.globals) {
        if ((each.op == spv::OpConstant && is_signalling_nan(module, each)) ||
            (each.op == spv::OpConstantComposite && std::ranges::any_of(each.operands, is_known))) {
            constants.push_back(each.result);
            known.insert(each.result);
        } else if (each.op == spv::OpVariable) {
            take_initializer(each);
        }
    }
    if (constants.empty()) {
        return;
    }
    before_entry(module, [&](Builder& code) {
        for (Operands& operands : std::exchange(stores, {})) {
            code.add(spv::OpStore, std::move(operands));
        }
    });
    for (auto& [id, function] : module.functions) {
        std::map<Id, Id> built;
        rewrite(module, function, [&](Builder& code, Instruction& each) {
            if (each.op == spv::OpVariable) {
                take_initializer(each);
            } else if (built.empty() && each.op != spv::OpLabel) {
                built = build_from_bits(code, constants);
                for (const Operands& operands : std::exchange(stores, {})) {
                    code.add(spv::OpStore, {operands[0], built[operands[1]]});
                }
            }
            for (Operand& operand : each.operands) {
                operand = operand.is_id && is_known(operand) ? Operand{built[operand]} : operand;
            }
            code.keep(std::move(each));
        });
    }
}

} // namespace kernlet::compiler::passes
