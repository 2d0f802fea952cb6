#include "compiler/spirv/layout.hpp"
#include "compiler/spirv/matrix_type.hpp"
#include "compiler/spirv/passes/matrices.hpp"

#include <algorithm>

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;
using Fields = TensorFields<Id>;

/// A view's struct holds its sizes, its strides, and then these four numbers of its clip.
constexpr std::uint32_t clip_fields = 4;

class TensorSpeller {
  public:
    TensorSpeller(Module& module, const Checks& checks, Target target)
        : module_(module), checks_(checks), target_(target) {
        for (Instruction& each : module.globals) {
            const bool is_layout = each.op == spv::OpTypeTensorLayoutNV;
            if (is_layout || each.op == spv::OpTypeTensorViewNV) {
                opaque_[each.result] = each;
                const std::size_t axes = module.integer(each[0]);
                each.op = spv::OpTypeStruct;
                each.operands.assign(is_layout ? 5 * axes + 1 : 2 * axes + clip_fields,
                                     module.type_of(each[0]));
            }
        }
        module.index_globals();
        for (const auto& [id, function] : module.functions) {
            clips_ |= std::ranges::count(function.code, spv::OpTensorViewSetClipNV,
                                         &Instruction::op) != 0;
        }
    }

    void visit(Builder& code, Instruction& each) {
        paths_.note(each);
        if (is_tensor_transfer(each.op)) {
            spell_out(code, each);
        } else if (is_matrix_transfer(each.op) && target_ != Target::spirv &&
                   MatrixTransfer(module_, each).matrix.is_tile()) {
            as_tensor_transfer(code, each);
        } else if (auto fields = changed_fields(code, each)) {
            each.op = spv::OpCompositeConstruct;
            each.operands.clear();
            for (const Id field : *fields) {
                each.operands.emplace_back(code.as(module_.part_of(each.type, 0), field));
            }
        }
        code.keep(std::move(each));
    }

  private:
    Id uint(std::uint32_t value) { return module_.constant(value); }

    std::vector<Id> fields_of(Builder& code, Id value) {
        const Id type = module_.type_of(value);
        std::vector<Id> fields;
        for (std::uint32_t i = 0; i < module_.definition(type).operands.size(); ++i) {
            fields.push_back(code.as(module_.uint_type(),
                                     code.value(spv::OpCompositeExtract, module_.part_of(type, i),
                                                {value, literal(i)})));
        }
        return fields;
    }

    /// Of the layout or the view that an instruction makes, if it does.
    std::optional<std::vector<Id>> changed_fields(Builder& code, const Instruction& each) {
        if (!opaque_.contains(each.type) || each.op < spv::OpCreateTensorLayoutNV ||
            each.op > spv::OpTensorLayoutSetBlockSizeNV) {
            return std::nullopt;
        }
        const std::size_t axes = module_.integer(opaque_[each.type][0]);
        std::vector<Id> given;
        for (std::size_t i = 1; i < each.operands.size(); ++i) {
            given.push_back(code.as(module_.uint_type(), each[i]));
        }
        std::vector<Id> fields =
            each.operands.empty()
                ? std::vector(module_.definition(each.type).operands.size(), uint(0))
                : fields_of(code, each[0]);
        if (opaque_[each.type].op == spv::OpTypeTensorLayoutNV) {
            Fields layout(std::move(fields));
            change_layout(code, each.op, layout, given);
            return layout.all;
        }
        if (each.op == spv::OpCreateTensorViewNV) {
            fields.end()[-1] = fields.end()[-3] = uint(~0U);
        }
        std::ranges::copy(given, &fields[each.op == spv::OpTensorViewSetClipNV     ? 2 * axes
                                         : each.op == spv::OpTensorViewSetStrideNV ? axes
                                                                                   : 0]);
        for (std::size_t axis = axes; each.op == spv::OpTensorViewSetDimensionNV && axis-- > 0;) {
            fields[axes + axis] =
                axis + 1 == axes
                    ? uint(1)
                    : code.uint(spv::OpIMul, {fields[axes + axis + 1], given[axis + 1]});
        }
        return fields;
    }

    void change_layout(Builder& code, spv::Op op, Fields& layout, const std::vector<Id>& given) {
        Id stride = uint(1);
        for (std::size_t axis = layout.axes; axis-- > 0;) {
            switch (op) {
            case spv::OpCreateTensorLayoutNV: layout.block(axis) = uint(1); break;
            case spv::OpTensorLayoutSetBlockSizeNV:
                layout.block(axis) =
                    code.uint(spv::OpSelect, {code.test(spv::OpIEqual, {given[axis], uint(0)}),
                                              uint(1), given[axis]});
                break;
            case spv::OpTensorLayoutSetStrideNV: layout.stride(axis) = given[axis]; break;
            case spv::OpTensorLayoutSetClampValueNV: layout.clamp_value() = given[0]; break;
            case spv::OpTensorLayoutSliceNV:
                layout.offset(axis) =
                    code.uint(spv::OpIAdd, {layout.offset(axis), given[2 * axis]});
                layout.span(axis) = given[2 * axis + 1];
                break;
            default:
                layout.size(axis) = layout.span(axis) = given[axis];
                layout.offset(axis) = uint(0);
                layout.stride(axis) = stride;
                const Id spare = code.uint(spv::OpISub, {layout.block(axis), uint(1)});
                const Id blocks =
                    code.uint(spv::OpUDiv,
                              {code.uint(spv::OpIAdd, {given[axis], spare}), layout.block(axis)});
                stride = code.uint(spv::OpIMul, {stride, blocks});
            }
        }
    }

    /// Starts with `create`, and gives each of the `steps` its count of the fields.
    static Id build(Builder& code, Id type, spv::Op create, std::span<const Id> fields,
                    std::initializer_list<std::pair<spv::Op, std::size_t>> steps) {
        Id made = code.value(create, type, {});
        for (const auto& [op, count] : steps) {
            if (count != 0) {
                Operands operands{made};
                operands.insert(operands.end(), fields.begin(), fields.begin() + count);
                made = code.value(op, type, std::move(operands));
                fields = fields.subspan(count);
            }
        }
        return made;
    }

    Id build_layout(Builder& code, const Fields& layout, std::uint32_t mode) {
        const std::size_t axes = layout.axes;
        return build(code, module_.type(spv::OpTypeTensorLayoutNV, {uint(axes), uint(mode)}),
                     spv::OpCreateTensorLayoutNV, layout.all,
                     {{spv::OpTensorLayoutSetBlockSizeNV, axes},
                      {spv::OpTensorLayoutSetDimensionNV, axes},
                      {spv::OpTensorLayoutSetStrideNV, axes},
                      {spv::OpTensorLayoutSliceNV, 2 * axes},
                      {spv::OpTensorLayoutSetClampValueNV, 1}});
    }

    Id build_view(Builder& code, Id view) {
        const Instruction& type = opaque_.at(module_.type_of(view));
        const std::size_t axes = module_.integer(type[0]), own = module_.integer(type[1]) * axes;
        const std::vector<Id> fields = fields_of(code, view);
        return build(code, module_.type(spv::OpTypeTensorViewNV, type.operands),
                     spv::OpCreateTensorViewNV, std::span(fields).subspan(2 * (axes - own)),
                     {{spv::OpTensorViewSetDimensionNV, own},
                      {spv::OpTensorViewSetStrideNV, own},
                      {spv::OpTensorViewSetClipNV, clips_ ? clip_fields : 0}});
    }

    void spell_out(Builder& code, Instruction& each) {
        std::uint32_t mode = module_.integer(opaque_.at(module_.type_of(each[2]))[1]);
        Fields layout(fields_of(code, each[2]));
        const TensorTransfer transfer(each);
        if (mode == spv::TensorClampModeUndefined) {
            layout.clamp_value() = uint(0);
        }
        if (mode == spv::TensorClampModeUndefined || transfer.stores) {
            mode = spv::TensorClampModeConstant;
        }
        if (target_ == Target::spirv) {
            fit_tensor(code, each, paths_.of(each[0]), layout, mode != spv::TensorClampModeConstant,
                       checks_);
        }
        each.operands[2] = build_layout(code, layout, mode);
        if (transfer.view_position != 0) {
            each.operands[transfer.view_position] = build_view(code, each[transfer.view_position]);
        }
    }

    void as_tensor_transfer(Builder& code, Instruction& each) {
        const MatrixTransfer transfer(module_, each);
        const std::uint32_t unit = Layouts(module_).of(module_.pointee_of(each[0])).size,
                            bytes = module_.definition(transfer.matrix.element)[0] / 8;
        const Id given = code.uint(spv::OpUConvert, {transfer.stride});
        const Id stride = unit % bytes == 0
                              ? code.uint(spv::OpIMul, {given, uint(unit / bytes)})
                              : code.uint(spv::OpUDiv, {code.uint(spv::OpIMul, {given, uint(unit)}),
                                                        uint(bytes)});
        const Id zero = uint(0), one = uint(1), lines = uint(transfer.lines()),
                 length = uint(transfer.line_length());
        const Id layout = build_layout(
            code, Fields({one, one, lines, length, stride, one, zero, lines, zero, length, zero}),
            spv::TensorClampModeConstant);
        const Id view_type = module_.type(spv::OpTypeTensorViewNV,
                                          {uint(2), module_.constant(module_.bool_type(), 0),
                                           uint(!transfer.by_rows), uint(transfer.by_rows)});
        const std::size_t options = transfer.stores ? 4 : 3;
        const bool is_shared =
            each.operands.size() > options && (each[options] & ~spv::MemoryAccessAlignedMask) != 0;
        each.op = transfer.stores ? spv::OpCooperativeMatrixStoreTensorNV
                                  : spv::OpCooperativeMatrixLoadTensorNV;
        each.operands = {each[0],
                         transfer.stores ? each[1] : module_.zero(each.type),
                         layout,
                         literal(is_shared ? spv::MemoryAccessVolatileMask : 0),
                         literal(spv::TensorAddressingOperandsTensorViewMask),
                         code.value(spv::OpCreateTensorViewNV, view_type, {})};
    }

    Module& module_;
    const Checks checks_;
    const Target target_;
    AccessPaths paths_;
    /// What each of the structs was.
    std::map<Id, Instruction> opaque_;
    bool clips_ = false;
};

} // namespace

void spell_out_tensors(Module& module, const Checks& checks, Target target) {
    TensorSpeller speller(module, checks, target);
    rewrite(module, [&](Builder& code, Instruction& each) { speller.visit(code, each); });
}

} // namespace kernlet::compiler::passes
