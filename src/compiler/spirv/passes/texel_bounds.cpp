#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/passes/passes.hpp"

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

/// Whether `position` lies in the image, at the mip level `level` if that is not 0.
Id contains(Builder& code, Id image, Id position, Id level) {
    Module& module = code.module;
    module.require(spv::CapabilityImageQuery);
    const Instruction& type = module.definition(module.type_of(image));
    const std::uint32_t axes = (type[1] == spv::Dim1D || type[1] == spv::DimBuffer ? 1
                                : type[1] == spv::Dim3D                            ? 3
                                                                                   : 2) +
                               type[3];
    const Id uint = module.uint_type(),
             size_type = axes == 1 ? uint : module.vector_type(uint, axes);
    const bool has_one_level = type[5] == 2 || type[1] == spv::DimBuffer;

    Id inside = 0;
    if (has_one_level || level == 0 || module.constant_bits(level) == 0) {
        level = module.constant(0);
    } else {
        inside = code.test(spv::OpULessThan, {level, code.uint(spv::OpImageQueryLevels, {image})});
        level = code.uint(spv::OpSelect, {inside, code.as(uint, level), module.constant(0)});
    }
    // Asked for a level's size, Mesa's software driver gives all lanes that of the first lane's.
    const Id size = has_one_level ? code.value(spv::OpImageQuerySize, size_type, {image})
                                  : code.value(spv::OpImageQuerySizeLod, size_type,
                                               {image, module.constant(0)});
    const auto along = [&](Id value, std::uint32_t axis) {
        const Instruction& vector = module.definition(module.type_of(value));
        return vector.op != spv::OpTypeVector
                   ? value
                   : code.value(spv::OpCompositeExtract, vector[0], {value, literal(axis)});
    };
    for (std::uint32_t axis = 0; axis < axes; ++axis) {
        Id length = along(size, axis);
        if (level != module.constant(0) && axis + type[3] < axes) {
            length = code.uint(spv::OpShiftRightLogical, {length, level});
            length =
                code.uint(spv::OpSelect, {code.test(spv::OpIEqual, {length, module.constant(0)}),
                                          module.constant(1), length});
        }
        inside = code.both(inside, code.test(spv::OpULessThan, {along(position, axis), length}));
    }
    return inside;
}

} // namespace

void check_texel_bounds(Module& module) {
    std::unordered_map<Id, Id> texel_pointers;
    rewrite(module, [&](Builder& code, Instruction& each) {
        if (each.op == spv::OpImageFetch || each.op == spv::OpImageRead) {
            const std::uint32_t options = each.operands.size() > 2 ? each[2] : 0;
            const bool has_level = (options & spv::ImageOperandsLodMask) != 0;
            Id position = each[1];
            if (options & (spv::ImageOperandsConstOffsetMask | spv::ImageOperandsOffsetMask)) {
                // As a part of the position the offset is checked too. It has no layer.
                const Id type = module.type_of(position);
                Id offset = each[3 + int{has_level}];
                if (module.definition(module.type_of(each[0]))[3] != 0) {
                    offset = code.value(spv::OpCompositeConstruct, type,
                                        {offset, module.zero(module.part_of(type, 0))});
                }
                position = code.value(spv::OpIAdd, type, {position, offset});
            }
            each.guard = contains(code, each[0], position, has_level ? each[3] : 0);
        } else if (each.op == spv::OpImageTexelPointer) {
            texel_pointers[each.result] = contains(code, code.load(each[0]), each[1], 0);
        } else if (is_atomic(each.op) && texel_pointers.contains(each[0])) {
            each.guard = texel_pointers[each[0]];
        }
        code.keep(std::move(each));
    });
}

} // namespace kernlet::compiler::passes
