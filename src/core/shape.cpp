#include <kernlet/error.hpp>
#include <kernlet/shape.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace kernlet {

void Shape::append(std::int64_t length) {
    if (length < 0) {
        throw ArgumentError(fmt::format("A dimension cannot be negative, but one is {}.", length));
    }
    if (rank_ == max_rank) {
        throw ArgumentError(
            fmt::format("A buffer has at most {} dimensions. Reshape it.", max_rank));
    }
    std::size_t count = 0;
    if (__builtin_mul_overflow(count_, static_cast<std::size_t>(length), &count)) {
        throw OutOfMemoryError(
            fmt::format("The shape {} times {} has more than 2^64 elements.", str(), length));
    }
    count_ = count;
    lengths_[rank_++] = length;
}

std::string Shape::str() const {
    return fmt::format("({}{}", fmt::join(*this, ", "), rank_ == 1 ? ",)" : ")");
}

} // namespace kernlet
