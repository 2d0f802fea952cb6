#include "compiler/spirv/passes/matrices.hpp"

#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/matrix_type.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

/// The validator cannot know how many elements a thread holds.
void check_literal_indices(const Module& module, const Instruction& each) {
    const std::size_t whole = each.op == spv::OpCompositeInsert ? 1 : 0;
    Id type = module.type_of(each[whole]);
    for (const std::uint32_t index : std::span(each.operands).subspan(whole + 1)) {
        if (is_cooperative(module, type) && index >= MatrixType(module, type).share()) {
            throw module.error(fmt::format("the shader names element {} of a cooperative matrix, "
                                           "of which each thread holds {}",
                                           index, MatrixType(module, type).share()));
        }
        type = module.part_of(type, index);
    }
}

} // namespace

void spell_out_matrices(Module& module) {
    const auto fill = [&](Instruction& each) {
        if (is_cooperative(module, each.type)) {
            each.operands.resize(MatrixType(module, each.type).share(), each[0]);
        }
    };
    for (Instruction& each : module.globals) {
        if (each.op == spv::OpConstantComposite) {
            fill(each);
        }
    }
    rewrite(module, [&](Builder& code, Instruction& each) {
        if (each.op == spv::OpCompositeConstruct) {
            fill(each);
        } else if (each.op == spv::OpCooperativeMatrixLengthKHR) {
            each.op = spv::OpCopyObject;
            each.operands = {module.constant(each.type, MatrixType(module, each[0]).share())};
        } else if (each.op == spv::OpCompositeExtract || each.op == spv::OpCompositeInsert) {
            check_literal_indices(module, each);
        }
        code.keep(std::move(each));
    });
}

void prepare_matrices(Module& module, Program& program, const Checks& checks,
                      const Environment& environment) {
    if (!module.capabilities.contains(spv::CapabilityCooperativeMatrixKHR) &&
        !module.capabilities.contains(spv::CapabilityTensorAddressingNV)) {
        return;
    }
    check_matrix_shapes(module, program, environment);
    spell_out_tensors(module, checks, environment.target);
    check_matrix_bounds(module);
    if (environment.target != Target::spirv && checks.any()) {
        check_tensor_elements(module, checks);
    }
    if (environment.target != Target::spirv) {
        spell_out_matrices(module);
    }
}

} // namespace kernlet::compiler::passes
