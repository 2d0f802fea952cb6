#pragma once

#include "core/reflection.hpp"

#include <kernlet/source.hpp>

namespace kernlet::compiler {

using TypeRef = std::shared_ptr<const Type>;

/// Makes types, named as the language does, and for SPIR-V as in GLSL.
class TypeBuilder {
  public:
    explicit TypeBuilder(Language language)
        : wgsl_(language == Language::wgsl),
          slang_(language == Language::slang || language == Language::hlsl) {}

    TypeRef scalar(Scalar scalar, bool atomic = false) const;
    /// `stride` is 0 where the components lie back to back.
    TypeRef vector(Scalar scalar, std::uint64_t length, std::uint64_t stride = 0) const;
    /// `stride` leads from column to column, or if `row_major` from row to row.
    /// It is 0 where each is as long as its alignment.
    TypeRef matrix(Scalar scalar, std::uint64_t columns, std::uint64_t rows,
                   std::uint64_t stride = 0, bool row_major = false) const;
    TypeRef array(TypeRef element, std::uint64_t length, std::uint64_t stride) const;
    /// `target` is null where it is not known, as in a struct that points at its own kind.
    static TypeRef pointer(std::string name, const Type* target);
    /// Names the members that have no name. `size` gives way to the offset of a runtime-sized end.
    static TypeRef structure(std::string name, std::vector<Member> members, std::uint64_t size);

  private:
    bool wgsl_, slang_;
};

bool is_runtime_sized(const Type& type);
bool holds_pointers(const Type& type);

} // namespace kernlet::compiler
