#include "core/text.hpp"

#include <kernlet/error.hpp>
#include <kernlet/shape.hpp>

namespace kernlet {

void Shape::append(std::int64_t length) {
    if (length < 0) {
        throw ArgumentError(concat("A dimension cannot be negative, but one is ", length, "."));
    }
    if (rank_ == max_rank) {
        throw ArgumentError(concat("A buffer has at most ", max_rank, " dimensions. Reshape it."));
    }
    std::size_t count = 0;
    if (__builtin_mul_overflow(count_, static_cast<std::size_t>(length), &count)) {
        throw OutOfMemoryError(
            concat("The shape ", str(), " times ", length, " has more than 2^64 elements."));
    }
    count_ = count;
    lengths_[rank_++] = length;
}

std::string Shape::str() const { return concat("(", join(*this), rank_ == 1 ? ",)" : ")"); }

} // namespace kernlet
