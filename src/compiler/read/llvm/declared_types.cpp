#include "compiler/read/llvm/importer.hpp"

namespace kernlet::compiler::llvm {

using namespace spv;
using spirv::literal;

Id declared_type(Draft& draft, const compiler::Type& type) {
    spirv::Module& module = draft.module;
    const auto array_of = [&](Id element, std::uint64_t length, std::uint64_t stride) {
        const Id array = length == 0
                             ? module.declare(OpTypeRuntimeArray, 0, {element})
                             : module.declare(OpTypeArray, 0, {element, draft.uint(length)});
        module.decorate(array, DecorationArrayStride, {literal(stride)});
        return array;
    };
    const auto integer = [&](std::uint64_t bytes, bool is_signed) {
        const Id made = module.type(OpTypeInt, {literal(8 * bytes), literal(is_signed)});
        require_narrow_accesses(module, made);
        return made;
    };
    if (type.kind == compiler::Type::Kind::array) {
        return array_of(declared_type(draft, *type.element), type.length, type.stride);
    }
    if (type.kind == compiler::Type::Kind::scalar) {
        const Id whole =
            integer(type.size, type.scalar >= Scalar::int8 && type.scalar <= Scalar::int64);
        return type.scalar == Scalar::float32    ? draft.single
               : type.scalar == Scalar::float16  ? draft.type_of(Kind::half, 16)
               : type.scalar == Scalar::bfloat16 ? draft.type_of(Kind::brain, 16)
                                                 : whole;
    }
    if (type.members.empty()) {
        return array_of(integer(1, false), type.size, 1);
    }
    spirv::Operands members;
    for (const Member& member : type.members) {
        members.emplace_back(declared_type(draft, *member.type));
    }
    const Id record = module.declare(OpTypeStruct, 0, members);
    module.set_name(record, type.name);
    for (std::uint32_t i = 0; i < members.size(); ++i) {
        module.set_name(record, type.members[i].name, i);
        module.decorate(record, DecorationOffset, {literal(type.members[i].offset)}, i);
    }
    return record;
}

} // namespace kernlet::compiler::llvm
