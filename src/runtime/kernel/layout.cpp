#include "runtime/kernel/layout.hpp"

#include <kernlet/binding.hpp>
#include <kernlet/error.hpp>

#include <fmt/format.h>

#include <set>

namespace kernlet {
namespace runtime {
namespace {

using compiler::Type;
using Kind = Type::Kind;

bool is_runtime_array(const Type& type) { return type.kind == Kind::array && type.length == 0; }

/// `dtype` with one dimension in place of all its own, if it has no room for another.
DType with_room(const DType& dtype) {
    const Shape shape = dtype.shape();
    return shape.rank() < Shape::max_rank ? dtype : dtype.base().repeated(shape.count());
}

/// The dtype of `type`, padded to `size` bytes. NumPy has no strides within an element, so padding
/// between array elements becomes extra elements: a vec3f in an array is four floats.
DType to_dtype(const Type& type, std::uint64_t size, std::uint64_t tail_length) {
    if (type.kind == Kind::structure) {
        std::vector<Field> fields;
        for (const compiler::Member& member : type.members) {
            DType dtype = to_dtype(*member.type, 0, tail_length);
            size = std::max(size, member.offset + dtype.size());
            fields.push_back({member.name, member.offset, std::move(dtype)});
        }
        return DType::structure(std::move(fields), std::max(size, type.size));
    }
    if (type.kind == Kind::scalar) {
        const DType scalar = type.scalar;
        return size > scalar.size() ? scalar.repeated(size / scalar.size()) : scalar;
    }
    const Type& element = *type.element;
    if (element.kind == Kind::array && element.stride > type.stride) { // A row-major matrix.
        return to_dtype(*element.element, element.stride, 0).repeated(element.length);
    }
    const std::uint64_t length = type.length > 0 ? type.length : tail_length;
    return with_room(to_dtype(element, type.stride, 0))
        .repeated(std::max(length, type.stride > 0 ? size / type.stride : 0));
}

/// The bytes of `type` that hold data, and the scalars that it is made of.
std::uint64_t gather(const Type& type, std::set<Scalar>& scalars) {
    if (type.kind == Kind::scalar) {
        scalars.insert(type.scalar);
        return size_of(type.scalar);
    }
    if (type.kind == Kind::array) {
        return std::max<std::uint64_t>(type.length, 1) * gather(*type.element, scalars);
    }
    std::uint64_t bytes = 0;
    for (const compiler::Member& member : type.members) {
        bytes += gather(*member.type, scalars);
    }
    return bytes;
}

bool trailing_dimensions_span(const Shape& shape, std::uint64_t count) {
    std::uint64_t span = 1;
    for (std::size_t axis = shape.rank(); axis > 0 && span < count; --axis) {
        span *= shape[axis - 1];
    }
    return span == count;
}

bool is_opaque(const DType& dtype) { return dtype.is_struct() && dtype.fields().empty(); }

} // namespace

Layout::Layout(const compiler::Binding& binding, bool knows_length)
    : type_(binding.type), untyped_(binding.untyped), knows_length_(knows_length) {
    const Type* last = type_.get();
    for (; last->kind == Kind::structure && !last->members.empty();
         last = last->members.back().type.get()) {
        has_header_ |= last->members.size() > 1 || last->members.back().offset > 0;
        tail_offset_ += last->members.back().offset;
    }
    tail_ = is_runtime_array(*last) ? last : nullptr;
    has_header_ &= tail_ != nullptr;
    min_size_ = size_with(0);

    // A struct that only wraps a runtime-sized array, as GLSL's blocks must, counts as that array.
    const Type& whole = tail_ && !has_header_ ? *tail_ : *type_;
    const bool is_array = whole.kind == Kind::array && !whole.vector_or_matrix;
    const Type& element = is_array ? *whole.element : whole;
    // A buffer of these elements has a dimension of its own.
    element_ = with_room(to_dtype(element,
                                  is_array      ? whole.stride
                                  : has_header_ ? 0
                                                : whole.size,
                                  1));

    std::set<Scalar> scalars;
    padded_ = gather(element, scalars) != element_.size();
    if (scalars.size() == 1) {
        scalar_ = *scalars.begin();
        const std::uint64_t count = element_.size() / size_of(*scalar_);
        plain_ = !padded_ && !has_header_ && std::has_single_bit(count);
        plain_scalar_ = *scalar_;
        plain_mask_ = count - 1;
    }
}

DType Layout::sized(std::uint64_t length) const { return to_dtype(*type_, 0, length); }

bool Layout::is_element(const DType& dtype) const {
    if (has_header_) {
        return dtype.size() >= tail_offset_ &&
               (is_opaque(dtype) || dtype == sized((dtype.size() - tail_offset_) / tail_->stride));
    }
    const DType base = element_.base();
    if (is_opaque(dtype) || is_opaque(base)) {
        return dtype.size() == element_.size() || (base.is_struct() && dtype.size() == base.size());
    }
    return dtype == base;
}

Layout::Misfit Layout::misfit(const DType& dtype, const Shape& shape) const {
    if (untyped_) {
        return Misfit::none;
    }
    const bool raw = dtype == Scalar::uint8;
    if (dtype.is_struct()) {
        // Several structs with headers would not be one struct with a longer array.
        if (!is_element(dtype) || (has_header_ && shape.count() != 1)) {
            return Misfit::dtype;
        }
    } else if (dtype == Scalar::complex64 || dtype == Scalar::complex128) {
        const Scalar part = dtype == Scalar::complex64 ? Scalar::float32 : Scalar::float64;
        if (scalar_ != part || element_.size() != dtype.size() || padded_ || has_header_) {
            return Misfit::dtype;
        }
    } else if (!raw) {
        if (dtype.scalar() != scalar_ || (has_header_ && padded_)) {
            return Misfit::dtype;
        }
        if (padded_ && shape.count() > 0 &&
            !trailing_dimensions_span(shape, element_.size() / dtype.size())) {
            return Misfit::padding;
        }
    }
    const std::uint64_t size = shape.count() * dtype.size();
    if (size < min_size_) {
        return Misfit::too_small;
    }
    if (raw && !(tail_ && knows_length_)) {
        return Misfit::none;
    }
    const std::uint64_t step = tail_ ? tail_->stride : element_.size();
    return step == 0 || (size - (tail_ ? tail_offset_ : 0)) % step == 0 ? Misfit::none
                                                                        : Misfit::partial;
}

std::string Layout::explain(const DType& dtype, const Shape& shape) const {
    const std::uint64_t size = shape.count() * dtype.size();
    const std::string buffer =
        fmt::format("the buffer is {} of shape {}", dtype.str(), shape.str());
    switch (misfit(dtype, shape)) {
    case Misfit::padding:
        return fmt::format("{}. The shader pads each element to a {}-byte stride.\nGive it a last "
                           "dimension of {}, or create it with the binding's dtype.",
                           buffer, element_.size(), element_.size() / dtype.size());
    case Misfit::too_small:
        return fmt::format("{}: {} bytes, where the shader needs {}.\nMake it larger.", buffer,
                           size, min_size_);
    case Misfit::partial:
        return fmt::format("{}: {} bytes, which is not a whole number of {}-byte elements{}.\nPad "
                           "it, or slice it.",
                           buffer, size, tail_ ? tail_->stride : element_.size(),
                           has_header_ ? fmt::format(" after {} bytes of fields", tail_offset_)
                                       : "");
    default: break;
    }
    if (!element_.is_struct()) {
        const Scalar scalar = element_.scalar();
        return fmt::format("the buffer holds {}.\nCreate it with dtype={}{}.", dtype.str(),
                           scalar == Scalar::bfloat16 ? "ml_dtypes." : "np.", name_of(scalar));
    }
    return fmt::format(
        "the buffer has another layout.\n  shader: {}\n  buffer: {}{}", element_.str(), dtype.str(),
        has_header_ ? "\nCreate one struct with the dtype that the binding's sized(length) gives."
                    : "\nCreate it with the binding's dtype, which is filled by field name.");
}

} // namespace runtime

DType Binding::sized(std::size_t length) const {
    if (!layout || !layout->has_header()) {
        throw ArgumentError(fmt::format(
            "'{}' is {}, which has no fields before a runtime-sized array. Use its dtype.", name,
            type));
    }
    return layout->sized(length);
}

bool Binding::accepts(const DType& buffer_dtype, const Shape& shape) const {
    return layout && layout->fits(buffer_dtype, shape);
}

} // namespace kernlet
