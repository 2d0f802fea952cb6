#include "compiler/interface.hpp"
#include "compiler/spirv/matrix_type.hpp"
#include "compiler/spirv/passes/matrices.hpp"
#include "compiler/spirv/tensor_transfer.hpp"
#include "core/extent.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

/// An integer's sign is the product's to say, not the type's.
Scalar scalar_of(const Module& module, const MatrixType& matrix, bool is_signed) {
    const Instruction& type = module.definition(matrix.element);
    if (type.op == spv::OpTypeInt) {
        return Scalar(int(is_signed ? Scalar::int8 : Scalar::uint8) +
                      std::countr_zero(type[0] / 8));
    }
    return type.operands.size() > 1 ? Scalar::bfloat16
           : type[0] == 16          ? Scalar::float16
           : type[0] == 32          ? Scalar::float32
                                    : Scalar::float64;
}

std::string sizes_of(const MatrixShape& shape) {
    return fmt::format("{}x{}x{}", shape.m, shape.n, shape.k);
}

CompileError lacking(const Module& module, const Environment& environment,
                     const std::string& what) {
    std::map<std::pair<Scalar, Scalar>, std::vector<std::string>> sizes;
    for (const MatrixShape& shape : environment.matrix_shapes) {
        sizes[{shape.input, shape.result}].push_back(sizes_of(shape));
    }
    std::string list;
    for (const auto& [types, each] : sizes) {
        list += fmt::format("\n    {} into {}: {}", name_of(types.first), name_of(types.second),
                            fmt::join(each, ", "));
    }
    return module.error(fmt::format("{} has no {}. Its matrix_shapes, as MxNxK, are:{}",
                                    environment.device, what, list));
}

bool has_tile_product(const Environment& environment, const MatrixShape& shape,
                      std::uint64_t threads) {
    return std::ranges::any_of(environment.tile_shapes, [&](const TileShape& each) {
        const MatrixShape& steps = each.steps;
        return steps.input == shape.input && steps.result == shape.result &&
               shape.m % steps.m == 0 && shape.n % steps.n == 0 && shape.k % steps.k == 0 &&
               (each.threads == 0 || each.threads == threads);
    });
}

CompileError lacking_tiles(const Module& module, const Environment& environment,
                           const std::string& what, std::uint64_t threads) {
    std::string list;
    std::set<std::uint32_t> other_sizes;
    for (const auto& [steps, size] : environment.tile_shapes) {
        if (size == 0 || size == threads) {
            list += fmt::format("\n    {} into {}: {}", name_of(steps.input), name_of(steps.result),
                                sizes_of(steps));
        }
        other_sizes.insert(size);
    }
    return module.error(
        list.empty() ? fmt::format("{} multiplies tiles in groups of {} threads, not of {}.",
                                   environment.device, fmt::join(other_sizes, " or "), threads)
                     : fmt::format("{} has no {}. Its tiles' MxNxK are multiples of:{}",
                                   environment.device, what, list));
}

void check_type(const Module& module, const MatrixType& matrix, const Environment& environment,
                std::uint64_t threads) {
    if (matrix.scope != spv::ScopeSubgroup && !matrix.is_tile()) {
        throw module.error("a cooperative matrix must have the scope of a subgroup or a workgroup");
    }
    const bool left = matrix.use == spv::CooperativeMatrixUseMatrixAKHR;
    const bool right = matrix.use == spv::CooperativeMatrixUseMatrixBKHR;
    const auto fits = [&](const MatrixShape& shape) {
        const Scalar scalar = left || right ? shape.input : shape.result;
        const std::uint32_t rows = right ? shape.k : shape.m, columns = left ? shape.k : shape.n;
        return (matrix.is_tile() ? matrix.rows % rows == 0 && matrix.columns % columns == 0
                                 : matrix.rows == rows && matrix.columns == columns) &&
               (scalar == scalar_of(module, matrix, true) ||
                scalar == scalar_of(module, matrix, false));
    };
    // On cuda and cpu a tile may hold any numbers.
    const auto fits_tile = [&](const TileShape& each) {
        return each.threads == 0 || (each.threads == threads && fits(each.steps));
    };
    if (matrix.is_tile() ? std::ranges::any_of(environment.tile_shapes, fits_tile)
                         : std::ranges::any_of(environment.matrix_shapes, fits)) {
        return;
    }
    const Instruction& element = module.definition(matrix.element);
    const bool is_signed = element.op == spv::OpTypeInt && element[1] != 0;
    const std::string what =
        fmt::format("{} of {}x{} {} as {}", matrix.is_tile() ? "tile" : "cooperative matrix",
                    matrix.rows, matrix.columns, name_of(scalar_of(module, matrix, is_signed)),
                    left    ? "the operand A"
                    : right ? "the operand B"
                            : "an accumulator");
    throw matrix.is_tile() ? lacking_tiles(module, environment, what, threads)
                           : lacking(module, environment, what);
}

void check_product(const Module& module, const Instruction& each, const Environment& environment,
                   std::uint64_t threads, Language language) {
    const std::uint32_t flags = each.operands.size() > 3 ? each[3] : 0;
    const MatrixType a(module, module.type_of(each[0])), b(module, module.type_of(each[1]));
    const MatrixType c(module, module.type_of(each[2])), result(module, each.type);
    Scalar types[] = {
        scalar_of(module, a, flags & spv::CooperativeMatrixOperandsMatrixASignedComponentsKHRMask),
        scalar_of(module, b, flags & spv::CooperativeMatrixOperandsMatrixBSignedComponentsKHRMask),
        scalar_of(module, c, flags & spv::CooperativeMatrixOperandsMatrixCSignedComponentsKHRMask),
        scalar_of(module, result,
                  flags & spv::CooperativeMatrixOperandsMatrixResultSignedComponentsKHRMask)};
    // MSL multiplies floats of two kinds as float32.
    if (types[0] != types[1] && language == Language::msl) {
        types[0] = types[1] = Scalar::float32;
    }
    const MatrixShape shape{a.rows, b.columns, a.columns, types[0], types[3]};
    if (b.rows != shape.k || c.rows != shape.m || c.columns != shape.n) {
        throw module.error(fmt::format("cooperative matrices of {}x{} and {}x{} have no product "
                                       "that can be added to one of {}x{}",
                                       a.rows, a.columns, b.rows, b.columns, c.rows, c.columns));
    }
    if ((flags & spv::CooperativeMatrixOperandsSaturatingAccumulationKHRMask) &&
        environment.target == Target::spirv) {
        throw module.error(fmt::format("products that saturate run on cuda and cpu, but not on {}",
                                       environment.device));
    }
    if (types[0] != types[1] || types[2] != types[3] ||
        (a.is_tile() ? !has_tile_product(environment, shape, threads)
                     : std::ranges::count(environment.matrix_shapes, shape) == 0)) {
        const std::string what =
            fmt::format("{} product of {} and {}{} into {}", sizes_of(shape), name_of(types[0]),
                        name_of(types[1]),
                        types[2] == types[3] ? "" : fmt::format(", plus {},", name_of(types[2])),
                        name_of(types[3]));
        throw a.is_tile() ? lacking_tiles(module, environment, what, threads)
                          : lacking(module, environment, what);
    }
}

/// The usual size if it serves, and else the largest that does. 0 leaves it to the driver.
std::uint32_t whole_subgroups(const Module& module, const Program& program,
                              const Environment& environment) {
    const Extent size = program.group_size.value_or(Extent{});
    const std::uint64_t threads = volume(size);
    const auto sizes = program.subgroup_size != 0 ? std::vector{program.subgroup_size}
                                                  : subgroup_sizes_for(size, environment);
    const std::uint64_t least = sizes.empty() ? environment.limits.max_subgroup_size : sizes[0];
    if (threads % least != 0) {
        throw module.error(fmt::format("cooperative matrices need whole subgroups, but the group "
                                       "has {} threads. On {} make that a multiple of {}.",
                                       threads, environment.device, least));
    }
    std::uint32_t chosen = 0;
    for (const std::uint32_t each : sizes) {
        chosen = threads % each == 0 && chosen != environment.limits.subgroup_size ? each : chosen;
    }
    return chosen;
}

} // namespace

void check_matrix_shapes(const Module& module, Program& program, const Environment& environment) {
    const std::uint64_t threads = volume(program.group_size.value_or(Extent{}));
    for (const Instruction& each : module.globals) {
        if (each.op == spv::OpTypeCooperativeMatrixKHR) {
            check_type(module, {module, each.result}, environment, threads);
        }
    }
    for (const auto& [id, function] : module.functions) {
        for (const Instruction& each : function.code) {
            if (each.op == spv::OpCooperativeMatrixMulAddKHR) {
                check_product(module, each, environment, threads, program.language);
            } else if (is_matrix_transfer(each.op) || is_tensor_transfer(each.op)) {
                program.has_matrices = true;
                program.subgroup_size = whole_subgroups(module, program, environment);
            }
        }
    }
}

} // namespace kernlet::compiler::passes
