#pragma once

#include "compiler/flat/tiles/staging.hpp"
#include "core/program.hpp"

namespace kernlet::compiler::flat {

/// The instructions of a product.
enum class Method : std::uint8_t {
    /// Those of ordinary arithmetic.
    plain,
    /// `mma`.
    in_subgroups,
    /// `wgmma`.
    in_background,
};

/// A product of tiles, with its operands where they lie. `b` is staged, and so is `a` unless the
/// threads hold it in `a_words`.
struct Product {
    /// `a` is `as_multiplied`.
    Tile a, c;
    Staged staged_a, staged_b;
    Terms a_words;
};

/// The left operand with the numbers that are multiplied: float32, if the two have different ones.
inline Tile as_multiplied(Tile a, const Tile& b) {
    a.number = a.number == b.number ? a.number : Number{Number::Kind::real, 32};
    return a;
}

/// The fastest that can take operands which are staged with these directions.
Method choose_method(const Tile& a, const Tile& c, bool a_by_rows, bool b_by_rows,
                     const Extent& group_size, const Environment& environment);
/// Whether that method can take `a` from the threads that hold it.
bool can_hold(const Tile& a, const Tile& c, Method method);
/// The columns of one `wgmma`.
std::uint32_t width_in_background(const TileLayout& c);

/// A share of 16-bit numbers, as tensor cores take it.
Terms words_of(const TileLayout& a, const Terms& share);

// Each takes and gives widened sums.

Terms multiply_plainly(const Product& product, Terms sums, const Environment& environment);
Terms multiply_in_subgroups(const Product& product, Terms sums, std::uint32_t capability);
/// Before a loop, computes what `start_product` needs in every round.
void anticipate_product(const Product& product, Term subgroup);
/// It overwrites `sums`, unless they are all the constant 0, and nothing may touch what it gives
/// until `await_products`. `subgroup` is the thread's.
Terms start_product(const Product& product, Terms sums, Term subgroup);

} // namespace kernlet::compiler::flat
