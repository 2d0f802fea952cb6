#pragma once

#include "compiler/spirv/module.hpp"

namespace kernlet::compiler::spirv {

/// Where the parts of a type lie in memory: as its decorations say, and else as in C, with a vector
/// of two or four aligned as a whole and a bool in one byte. Sizes stop growing at 2^40.
class Layouts {
  public:
    /// A struct's member says how the matrices in it lie.
    struct Matrices {
        std::uint32_t stride = 0;
        bool row_major = false;

        auto operator<=>(const Matrices&) const = default; // NOLINT(modernize-use-nullptr)
    };
    struct Layout {
        std::uint64_t size = 0;
        std::uint64_t alignment = 1;
        /// How many scalars it holds. A pointer counts as two, and so does a sampled image.
        std::uint64_t scalars = 0;
        /// Its members, elements, columns or components. A runtime-sized array has 0.
        std::uint64_t parts = 0;
        /// From one element, column or component to the next.
        std::uint64_t stride = 0;
        std::vector<std::uint64_t> offsets;
    };

    explicit Layouts(const Module& module) : module_(module) {}

    /// A matrix is taken as its columns back to back.
    const Layout& of(Id type);
    Matrices matrices_of(Id structure, std::uint32_t member) const;

  private:
    Layout work_out(const Instruction& type);
    Layout of_struct(const Instruction& type);

    const Module& module_;
    std::unordered_map<Id, Layout> known_;
};

} // namespace kernlet::compiler::spirv
