#include "compiler/spirv/layout.hpp"

#include "compiler/spirv/matrix_type.hpp"
#include "core/round_up.hpp"

#include <algorithm>

namespace kernlet::compiler::spirv {
namespace {

constexpr std::uint64_t huge = std::uint64_t{1} << 40;

std::uint64_t product(std::uint64_t a, std::uint64_t b) {
    return b != 0 && a > huge / b ? huge : a * b;
}

} // namespace

const Layouts::Layout& Layouts::of(Id type) {
    const auto found = known_.find(type);
    return found != known_.end()
               ? found->second
               : known_.emplace(type, work_out(module_.definition(type))).first->second;
}

Layouts::Matrices Layouts::matrices_of(Id structure, std::uint32_t member) const {
    return {module_.decoration(structure, spv::DecorationMatrixStride, member).value_or(0),
            module_.decoration(structure, spv::DecorationRowMajor, member).has_value()};
}

Layouts::Layout Layouts::work_out(const Instruction& type) {
    const auto repeated = [&](std::uint64_t count) {
        const Layout& part = of(type[0]);
        const auto declared = module_.decoration(type.result, spv::DecorationArrayStride);
        const std::uint64_t stride = declared ? *declared : round_up(part.size, part.alignment);
        return Layout{product(count, stride), part.alignment, product(count, part.scalars), count,
                      stride};
    };
    switch (type.op) {
    case spv::OpTypeVoid: return {};
    case spv::OpTypeInt:
    case spv::OpTypeFloat: return {type[0] / 8, type[0] / 8, 1};
    case spv::OpTypeVector: {
        Layout layout = repeated(type[1]);
        layout.alignment =
            type[1] == 3 ? layout.alignment : std::min<std::uint64_t>(layout.size, 16);
        return layout;
    }
    case spv::OpTypeMatrix: return repeated(type[1]);
    case spv::OpTypeArray: return repeated(module_.integer(type[1]));
    case spv::OpTypeRuntimeArray: return repeated(0);
    case spv::OpTypeCooperativeMatrixKHR: return repeated(MatrixType(module_, type.result).share());
    case spv::OpTypeStruct: return of_struct(type);
    case spv::OpTypePointer:
    case spv::OpTypeSampledImage: return {16, 8, 2};
    default: return {1, 1, 1};
    }
}

Layouts::Layout Layouts::of_struct(const Instruction& type) {
    Layout layout{.parts = type.operands.size()};
    for (std::uint32_t i = 0; i < layout.parts; ++i) {
        const Layout& member = of(type[i]);
        const auto declared = module_.decoration(type.result, spv::DecorationOffset, i);
        const std::uint64_t offset = declared ? *declared : round_up(layout.size, member.alignment);
        std::uint64_t size = member.size;
        if (const Instruction& matrix = module_.definition(type[i]);
            matrix.op == spv::OpTypeMatrix) {
            const auto [stride, row_major] = matrices_of(type.result, i);
            size = std::max(size, stride * (row_major ? of(matrix[0]).parts : member.parts));
        }
        layout.offsets.push_back(offset);
        layout.size = std::min(huge, std::max(layout.size, offset + size));
        layout.alignment = std::max(layout.alignment, member.alignment);
        layout.scalars = std::min(huge, layout.scalars + member.scalars);
    }
    return layout;
}

} // namespace kernlet::compiler::spirv
