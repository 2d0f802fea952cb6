#include "compiler/type_builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>

namespace kernlet::compiler {
namespace {

struct Spelling {
    std::string_view wgsl;
    std::string_view glsl;
    /// What GLSL puts before `vec` and `mat`.
    std::string_view prefix;
};

Spelling spelling_of(Scalar scalar) {
    switch (scalar) {
    case Scalar::int8: return {"i8", "int8_t", "i8"};
    case Scalar::int16: return {"i16", "int16_t", "i16"};
    case Scalar::int32: return {"i32", "int", "i"};
    case Scalar::int64: return {"i64", "int64_t", "i64"};
    case Scalar::uint8: return {"u8", "uint8_t", "u8"};
    case Scalar::uint16: return {"u16", "uint16_t", "u16"};
    case Scalar::uint32: return {"u32", "uint", "u"};
    case Scalar::uint64: return {"u64", "uint64_t", "u64"};
    case Scalar::float16: return {"f16", "float16_t", "f16"};
    case Scalar::bfloat16: return {"bf16", "bfloat16_t", "bf16"};
    case Scalar::float32: return {"f32", "float", ""};
    case Scalar::float64: return {"f64", "double", "d"};
    default: return {"bool", "bool", "b"};
    }
}

Type repeated(std::string name, TypeRef element, std::uint64_t length, std::uint64_t stride,
              std::uint64_t size) {
    const Scalar scalar = element->scalar;
    return {.kind = Type::Kind::array,
            .name = std::move(name),
            .size = size,
            .scalar = scalar,
            .element = std::move(element),
            .length = length,
            .stride = stride};
}

TypeRef vector_or_matrix(Type type) {
    type.vector_or_matrix = true;
    return std::make_shared<const Type>(std::move(type));
}

void gather_scalars(const Type& type, std::set<Scalar>& scalars) {
    if (type.kind == Type::Kind::scalar) {
        scalars.insert(type.scalar);
    } else if (type.element) {
        gather_scalars(*type.element, scalars);
    }
    for (const Member& member : type.members) {
        gather_scalars(*member.type, scalars);
    }
}

} // namespace

TypeRef TypeBuilder::scalar(Scalar scalar, bool atomic) const {
    const Spelling spelling = spelling_of(scalar);
    std::string name(wgsl_ ? spelling.wgsl : spelling.glsl);
    return std::make_shared<const Type>(
        Type{.name = wgsl_ && atomic ? fmt::format("atomic<{}>", name) : name,
             .size = size_of(scalar),
             .scalar = scalar});
}

TypeRef TypeBuilder::vector(Scalar scalar, std::uint64_t length, std::uint64_t stride) const {
    const Spelling spelling = spelling_of(scalar);
    stride = stride ? stride : size_of(scalar);
    auto name = wgsl_    ? fmt::format("vec{}<{}>", length, spelling.wgsl)
                : slang_ ? fmt::format("{}{}", spelling.glsl, length)
                         : fmt::format("{}vec{}", spelling.prefix, length);
    return vector_or_matrix(repeated(std::move(name), this->scalar(scalar), length, stride,
                                     (length - 1) * stride + size_of(scalar)));
}

TypeRef TypeBuilder::matrix(Scalar scalar, std::uint64_t columns, std::uint64_t rows,
                            std::uint64_t stride, bool row_major) const {
    const Spelling spelling = spelling_of(scalar);
    stride = stride ? stride : std::bit_ceil(rows) * size_of(scalar);
    auto name = wgsl_    ? fmt::format("mat{}x{}<{}>", columns, rows, spelling.wgsl)
                : slang_ ? fmt::format("{}{}x{}", spelling.glsl, columns, rows)
                         : fmt::format("{}mat{}x{}", spelling.prefix, columns, rows);
    if (row_major) {
        return vector_or_matrix(repeated((slang_ ? "column_major " : "row_major ") + name,
                                         vector(scalar, rows, stride), columns, size_of(scalar),
                                         rows * stride));
    }
    return vector_or_matrix(
        repeated(std::move(name), vector(scalar, rows), columns, stride, columns * stride));
}

TypeRef TypeBuilder::array(TypeRef element, std::uint64_t length, std::uint64_t stride) const {
    const std::string count = length ? fmt::format("{}{}", wgsl_ ? ", " : "", length) : "";
    // Cut short, or deep nesting would take quadratic memory before it is refused.
    std::string name = element->name.size() < 1000 ? element->name : "...";
    if (wgsl_) {
        name = fmt::format("array<{}{}>", name, count);
    } else {
        name.insert(std::min(name.find('['), name.size()), fmt::format("[{}]", count));
    }
    return std::make_shared<const Type>(
        repeated(std::move(name), std::move(element), length, stride, length * stride));
}

TypeRef TypeBuilder::pointer(std::string name, const Type* target) {
    std::set<Scalar> scalars;
    if (target) {
        gather_scalars(*target, scalars);
    }
    const bool is_plain = scalars.size() == 1 && size_of(*scalars.begin()) > 1;
    return std::make_shared<const Type>(
        Type{.name = std::move(name),
             .size = 8,
             .scalar = Scalar::uint64,
             .is_pointer = true,
             .target = is_plain ? std::optional(*scalars.begin()) : std::nullopt});
}

TypeRef TypeBuilder::structure(std::string name, std::vector<Member> members, std::uint64_t size) {
    std::set<std::string> taken;
    for (std::size_t i = 0; i < members.size(); ++i) {
        if (members[i].name.empty() || !taken.insert(members[i].name).second) {
            members[i].name = fmt::format("member{}", i);
        }
    }
    if (!members.empty() && is_runtime_sized(*members.back().type)) {
        size = members.back().offset + members.back().type->size;
    }
    return std::make_shared<const Type>(Type{.kind = Type::Kind::structure,
                                             .name = name.empty() ? "struct" : std::move(name),
                                             .size = size,
                                             .members = std::move(members)});
}

bool holds_pointers(const Type& type) {
    return type.is_pointer || (type.element && holds_pointers(*type.element)) ||
           std::ranges::any_of(type.members,
                               [](const Member& member) { return holds_pointers(*member.type); });
}

bool is_runtime_sized(const Type& type) {
    if (type.kind == Type::Kind::structure) {
        return !type.members.empty() && is_runtime_sized(*type.members.back().type);
    }
    return type.kind == Type::Kind::array && type.length == 0;
}

} // namespace kernlet::compiler
