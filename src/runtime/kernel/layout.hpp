#pragma once

#include "core/reflection.hpp"

#include <kernlet/dtype.hpp>

#include <optional>
#include <string>

namespace kernlet::runtime {

/// A buffer binding's type, reduced to what decides whether a buffer fits it.
class Layout {
  public:
    /// MSL has no array lengths, so there raw bytes need not be whole elements.
    Layout(const compiler::Binding& binding, bool knows_length);

    bool fits(const DType& dtype, const Shape& shape) const {
        // The usual case: a plain array of scalars or vectors.
        if (plain_ && dtype.is_scalar() && dtype.scalar() == plain_scalar_ &&
            (shape.count() & plain_mask_) == 0 && shape.count() * dtype.size() >= min_size_) {
            return true;
        }
        return misfit(dtype, shape) == Misfit::none;
    }
    /// Why a buffer does not fit, and the fix. It follows "'x' is array<f32>, but ".
    std::string explain(const DType& dtype, const Shape& shape) const;

    const compiler::Type& type() const { return *type_; }
    /// The runtime-sized array that it is or ends in, or null.
    const compiler::Type* tail() const { return tail_; }
    /// Its bytes with `length` elements in that array.
    std::uint64_t size_with(std::uint64_t length) const {
        return tail_ ? tail_offset_ + length * tail_->stride : type_->size;
    }
    const DType& element() const { return element_; }
    /// Whether fields come before the runtime-sized array.
    bool has_header() const { return has_header_; }
    /// With a header: the whole struct with `length` elements at its end.
    DType sized(std::uint64_t length) const;

  private:
    enum class Misfit : std::uint8_t { none, dtype, padding, too_small, partial };
    Misfit misfit(const DType& dtype, const Shape& shape) const;
    bool is_element(const DType& dtype) const;

    std::shared_ptr<const compiler::Type> type_;
    const compiler::Type* tail_ = nullptr;
    std::uint64_t tail_offset_ = 0;
    bool has_header_ = false;
    bool untyped_;
    bool knows_length_;
    DType element_;
    std::uint64_t min_size_ = 0;
    /// Set if the type is made of one kind of scalar.
    std::optional<Scalar> scalar_;
    bool padded_ = false;

    bool plain_ = false;
    Scalar plain_scalar_{};
    std::uint64_t plain_mask_ = 0;
};

} // namespace kernlet::runtime
