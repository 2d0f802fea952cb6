#pragma once

#include "compiler/flat/term.hpp"

#include <utility>

/// Where a thread's elements lie in their tile.
namespace kernlet::compiler::flat {

using spirv::TileLayout;

/// A row or a column. Its constant part stays apart, since an address takes that for nothing.
struct Place {
    Term own;
    std::uint32_t more = 0;

    Term whole() const { return own + more; }
    Place operator+(std::uint32_t further) const { return {own, more + further}; }
};

inline Term modulo(Term a, std::uint32_t b) { return apply(Op::remainder, a, like(a, b)); }

class Places {
  public:
    Places(Builder& code, const TileLayout& layout) : code_(code), layout_(layout) {}

    /// Which of the subgroups below each other, and of those side by side, is the thread's.
    Term down() const { return down_of(subgroup()); }
    Term across() const { return across_of(subgroup()); }
    Term down_of(Term subgroup) const { return modulo(subgroup, layout_.down); }
    Term across_of(Term subgroup) const { return modulo(subgroup / layout_.down, layout_.across); }

    /// The thread's `i`th own row and column.
    Place row(std::uint32_t i) const {
        return {first_row(), std::uint32_t(more_rows(code_.uint(i)).node().bits)};
    }
    Place column(std::uint32_t i) const {
        return {first_column(), std::uint32_t(more_columns(code_.uint(i)).node().bits)};
    }
    Term row(Term i) const { return first_row() + more_rows(i); }
    Term column(Term i) const { return first_column() + more_columns(i); }

    bool has_spares() const { return layout_.owners() < volume(code_.code.group_size); }
    Term is_owner() const { return less(code_.input(local_index), code_.uint(layout_.owners())); }

  private:
    Term subgroup() const { return code_.input(local_index) / subgroup_size; }
    Term first_row() const {
        return down() * layout_.band + (layout_.lanes_across == subgroup_size
                                            ? code_.uint(0)
                                            : own_lane(code_) / layout_.lanes_across);
    }
    Term first_column() const {
        const std::uint32_t width = layout_.columns / layout_.across;
        return across() * width +
               modulo(code_.input(local_index), layout_.lanes_across) * layout_.run;
    }
    Term more_rows(Term i) const {
        const std::uint32_t in_band = layout_.band / layout_.lanes_down();
        return i / in_band * (layout_.band * layout_.down) +
               modulo(i, in_band) * layout_.lanes_down();
    }
    Term more_columns(Term i) const {
        return i / layout_.run * (layout_.run * layout_.lanes_across) + modulo(i, layout_.run);
    }

    Builder& code_;
    TileLayout layout_;
};

/// Which element of another tile becomes that in a row and a column: the one at those times `step`
/// plus `row` and `column`, or with `turns` the one in that column and row.
struct Picking {
    std::uint32_t turns = 0, step = 1, row = 0, column = 0;
};

/// Runs one of two ways, as a rule the first.
inline void either(Term condition, const std::function<void()>& usual,
                   const std::function<void()>& other) {
    const auto giving_nothing = [](const std::function<void()>& way) {
        return [&way] {
            way();
            return Terms();
        };
    };
    condition.builder->choose(condition, giving_nothing(usual), giving_nothing(other), true);
}
inline void when(Term condition, const std::function<void()>& body) {
    either(condition, body, [] {});
}

} // namespace kernlet::compiler::flat
