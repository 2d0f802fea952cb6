#include "compiler/spirv/matrix_type.hpp"
#include "compiler/spirv/passes/matrices.hpp"
#include "compiler/spirv/tensor_transfer.hpp"
#include "core/extent.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

constexpr std::uint32_t tile_step = 16, longest_side = 1024;
/// In words for each thread. Sums stay in registers, while an operand may lie in group memory.
constexpr std::uint32_t most_sums = 256, most_operands = 512;

/// As many subgroups as divide the tile.
TileLayout choose_layout(std::uint32_t rows, std::uint32_t columns, std::uint32_t subgroups,
                         Target target, bool whole_rows) {
    TileLayout best{rows, columns};
    if (target == Target::cpu) {
        best.lanes_across = columns % 32 == 0 ? 32 : 16;
        best.band = best.lanes_down();
        best.run = 1;
    }
    const auto merit = [&](const TileLayout& each) {
        return std::tuple(each.owners(),
                          whole_rows ? 0 : -std::int64_t(rows / each.down + columns / each.across),
                          each.down);
    };
    TileLayout each = best;
    for (each.down = 1; each.down <= subgroups; ++each.down) {
        for (each.across = 1; each.down * each.across <= subgroups; ++each.across) {
            if (rows % (each.down * each.band) == 0 &&
                columns % (each.across * each.lanes_across * each.run) == 0 &&
                merit(each) > merit(best)) {
                best = each;
            }
        }
    }
    return best;
}

/// Then a row is reduced by shuffles alone, and `wgmma` needs it. Other products load less for a
/// square.
bool wants_whole_rows(const Module& module, const Environment& environment) {
    bool wanted = environment.target == Target::cpu ||
                  module.capabilities.contains(spv::CapabilityCooperativeMatrixReductionsNV);
    for (const auto& [id, function] : module.functions) {
        for (const Instruction& each : function.code) {
            wanted |= each.op == spv::OpCooperativeMatrixMulAddKHR &&
                      environment.capability == 90 &&
                      module.definition(module.part_of(module.type_of(each[0]), 0))[0] <= 16;
        }
    }
    return wanted;
}

void refuse_subgroup_tiles(const Module& module) {
    for (const auto& [id, function] : module.functions) {
        for (const Instruction& each : function.code) {
            const bool changes_use = each.op >= spv::OpConvertFToU && each.op <= spv::OpFConvert &&
                                     is_cooperative(module, each.type) &&
                                     MatrixType(module, each.type).use !=
                                         MatrixType(module, module.type_of(each[0])).use;
            if ((is_tensor_transfer(each.op) || element_function(each) != 0 || changes_use ||
                 each.op == spv::OpCooperativeMatrixConvertNV ||
                 each.op == spv::OpCooperativeMatrixTransposeNV) &&
                !MatrixType(module, each.type != 0 ? each.type : module.type_of(each[1]))
                     .is_tile()) {
                throw module.error("the operations of NV_cooperative_matrix2 take matrices of a "
                                   "whole group. Give them gl_ScopeWorkgroup.");
            }
        }
    }
}

} // namespace

void lay_out_tile(Module& module, Id type, std::uint32_t threads, const Environment& environment,
                  bool whole_rows) {
    const MatrixType tile(module, type);
    if (threads % 32 != 0) {
        throw module.error(fmt::format("tiles need whole subgroups, but the group has {} "
                                       "threads. Make that a multiple of 32.",
                                       threads));
    }
    if (std::min(tile.rows, tile.columns) == 0 || (tile.rows | tile.columns) % tile_step != 0) {
        throw module.error(fmt::format("a tile's sides are multiples of {}, unlike {}x{}",
                                       tile_step, tile.rows, tile.columns));
    }
    // The limit goes by a GPU's layout, so that what fits on cpu fits there too.
    const auto fits = [&](std::uint32_t rows, std::uint32_t columns) {
        return std::max(rows, columns) <= longest_side &&
               choose_layout(rows, columns, threads / 32, Target::cuda, true).share() *
                       (module.definition(tile.element)[0] == 64 ? 2 : 1) <=
                   (tile.use == spv::CooperativeMatrixUseMatrixAccumulatorKHR ? most_sums
                                                                              : most_operands);
    };
    std::uint32_t rows = tile.rows, columns = tile.columns;
    while (!fits(rows, columns)) {
        std::uint32_t& longer = rows >= columns ? rows : columns;
        longer = std::bit_floor(longer - 1);
    }
    if (rows != tile.rows || columns != tile.columns) {
        throw module.error(
            fmt::format("a tile of {}x{} is too large for a group of {} threads on {}. One of "
                        "{}x{} fits.",
                        tile.rows, tile.columns, threads, environment.device, rows, columns));
    }
    module.tile_layouts[type] =
        choose_layout(rows, columns, threads / 32, environment.target, whole_rows);
}

void lay_out_tiles(Module& module, const Extent& group_size, const Environment& environment) {
    if (!module.capabilities.contains(spv::CapabilityCooperativeMatrixKHR) ||
        !module.tile_layouts.empty()) {
        return;
    }
    refuse_subgroup_tiles(module);
    const bool whole_rows = wants_whole_rows(module, environment);
    for (const Instruction& each : module.globals) {
        if (each.op == spv::OpTypeCooperativeMatrixKHR &&
            MatrixType(module, each.result).is_tile()) {
            lay_out_tile(module, each.result, volume(group_size), environment, whole_rows);
        }
    }
}

} // namespace kernlet::compiler::passes
