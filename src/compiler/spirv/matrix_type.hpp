#pragma once

#include "compiler/spirv/module.hpp"

namespace kernlet::compiler::spirv {

inline bool is_cooperative(const Module& module, Id type) {
    return type != 0 && module.definition(type).op == spv::OpTypeCooperativeMatrixKHR;
}

/// The type of a cooperative matrix, which the threads of a subgroup or of a group hold together.
struct MatrixType {
    MatrixType(const Module& module, Id type)
        : element(module.definition(type)[0]), scope(module.integer(module.definition(type)[1])),
          rows(module.integer(module.definition(type)[2])),
          columns(module.integer(module.definition(type)[3])),
          use(module.integer(module.definition(type)[4])),
          layout(module.tile_layouts.contains(type) ? &module.tile_layouts.at(type) : nullptr) {}

    bool is_tile() const { return scope == spv::ScopeWorkgroup; }
    /// The elements that each thread holds on cuda and cpu.
    std::uint64_t share() const {
        return layout ? layout->share() : std::uint64_t(rows) * columns / 32;
    }

    Id element;
    std::uint32_t scope, rows, columns, use;
    const TileLayout* layout;
};

inline bool is_matrix_transfer(spv::Op op) {
    return op == spv::OpCooperativeMatrixLoadKHR || op == spv::OpCooperativeMatrixStoreKHR;
}

/// A load or a store of a cooperative matrix. A line is a row, or else a column.
struct MatrixTransfer {
    MatrixTransfer(const Module& module, const Instruction& each)
        : stores(each.op == spv::OpCooperativeMatrixStoreKHR),
          matrix(module, stores ? module.type_of(each[1]) : each.type) {
        const std::size_t first = stores ? 2 : 1;
        const std::uint64_t layout = module.integer(each[first]);
        if (layout > spv::CooperativeMatrixLayoutColumnMajorKHR ||
            each.operands.size() < first + 2) {
            throw module.error("a cooperative matrix lies by rows or by columns, with a stride");
        }
        by_rows = layout == spv::CooperativeMatrixLayoutRowMajorKHR;
        stride = each[first + 1];
    }

    std::uint32_t lines() const { return by_rows ? matrix.rows : matrix.columns; }
    std::uint32_t line_length() const { return by_rows ? matrix.columns : matrix.rows; }

    bool stores;
    MatrixType matrix;
    bool by_rows = true;
    /// From one line to the next, counted in what the pointer points at.
    Id stride = 0;
};

/// For each pointer so far, where it starts and the indices that lead on from there.
class AccessPaths {
  public:
    void note(const Instruction& each) {
        if (is_access_chain(each.op) || each.op == spv::OpCopyObject) {
            Operands path = of(each[0]);
            path.insert(path.end(), each.operands.begin() + 1, each.operands.end());
            paths_[each.result] = std::move(path);
        } else if (each.op == spv::OpRawAccessChainNV) {
            paths_[each.result] = {each[0]};
        }
    }
    Operands of(Id pointer) const {
        const auto found = paths_.find(pointer);
        return found == paths_.end() ? Operands{pointer} : found->second;
    }

    /// Of the variable where a path starts. The members of a block with no name stand for
    /// themselves.
    static std::string name_of(const Module& module, const Operands& path) {
        const std::string name = module.name(path[0]);
        const Id type = module.pointee_of(path[0]);
        return name.empty() && path.size() > 1 && module.definition(type).op == spv::OpTypeStruct
                   ? module.name(type, module.integer(path[1]))
                   : name;
    }

  private:
    std::unordered_map<Id, Operands> paths_;
};

} // namespace kernlet::compiler::spirv
