#pragma once

#include <kernlet/export.hpp>

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>

namespace kernlet {

/// Three counts, x first.
using Extent = std::array<std::uint64_t, 3>;

/// The dimensions of a C-contiguous array. With none, the array holds one element.
class KERNLET_API Shape {
  public:
    static constexpr std::size_t max_rank = 8;

    Shape() = default;
    Shape(std::integral auto length) { append(length); }
    template <std::integral... Lengths>
    requires(sizeof...(Lengths) > 1) Shape(Lengths... lengths) { (append(lengths), ...); }

    /// Adds a last dimension. A negative length or a ninth dimension is an ArgumentError.
    void append(std::int64_t length);

    std::size_t rank() const { return rank_; }
    std::size_t operator[](std::size_t axis) const { return lengths_[axis]; }
    const std::size_t* begin() const { return lengths_.data(); }
    const std::size_t* end() const { return lengths_.data() + rank_; }
    /// The number of elements.
    std::size_t count() const { return count_; }
    /// As Python spells it: "(3,)" or "(2, 4)".
    std::string str() const;

    bool operator==(const Shape&) const = default;

  private:
    std::array<std::size_t, max_rank> lengths_{};
    std::size_t rank_ = 0;
    std::size_t count_ = 1;
};

} // namespace kernlet
