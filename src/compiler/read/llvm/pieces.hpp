// Which of a function's loads are neighbours that one wider load can make.
#pragma once

#include "compiler/read/llvm/importer.hpp"
#include "compiler/spirv/layout.hpp"

namespace kernlet::compiler::llvm {

/// A function's code, with what its loads read.
class Listing {
  protected:
    static constexpr std::uint64_t widest = 16;

    struct Load {
        std::size_t place;
        Id variable, base;
        std::int64_t stride, start, size;

        auto family() const { return std::tuple(variable, base, stride); }
        std::int64_t end() const { return start + size; }
    };
    /// Loads that are made together.
    struct Piece {
        std::span<const Load> loads;
        /// Whether they are not aligned, so that wider loads take them in.
        bool is_window = false;
    };

    Listing(Importer& self, std::vector<spirv::Instruction> code);

    const spirv::Instruction* maker_of(Id value) const;
    const spirv::Instruction& chain_of(const Load& load) const;
    const Region* region_at(const spirv::Instruction& access) const;
    std::optional<Load> load_at(std::size_t place);
    /// The most loads from the first on that fill a wider one.
    Piece piece_at(std::span<const Load> loads);
    static std::uint64_t size_of(std::span<const Load> loads);

    Importer& self_;
    Draft& draft_;
    spirv::Module& module_;
    const std::vector<spirv::Instruction> old_;
    std::unordered_map<Id, std::size_t> places_;
    std::unordered_map<Id, const Region*> regions_;

  private:
    /// A guess at what differs between the indices of two threads: the power of two that it is a
    /// multiple of, and its least step.
    struct Spacing {
        std::uint64_t multiple = widest, step = widest;
    };

    Spacing spacing_of(Id value, int depth = 12);
    bool is_given(Id value) const;
    std::uint64_t alignment_of(const Load& load) const;
    std::optional<Piece> window_at(std::span<const Load> loads);

    spirv::Layouts layouts_;
};

} // namespace kernlet::compiler::llvm
