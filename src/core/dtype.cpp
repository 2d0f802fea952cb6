#include <kernlet/dtype.hpp>
#include <kernlet/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace kernlet {
namespace {

struct ScalarFacts {
    std::string_view name;
    std::size_t size;
};

// In the order of Scalar.
constexpr std::array<ScalarFacts, 17> scalars{{
    {"bool", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
    {"longdouble", sizeof(long double)},
    {"complex64", 8},
    {"complex128", 16},
    {"clongdouble", 2 * sizeof(long double)},
}};

} // namespace

std::size_t size_of(Scalar scalar) { return scalars[static_cast<std::size_t>(scalar)].size; }

std::string_view name_of(Scalar scalar) { return scalars[static_cast<std::size_t>(scalar)].name; }

struct DType::Compound {
    bool is_struct = false;
    std::vector<Field> fields;
    std::size_t base_size = 0;
    Shape shape;
};

DType DType::structure(std::vector<Field> fields, std::size_t size) {
    for (const Field& field : fields) {
        if (field.offset > size || field.dtype.size() > size - field.offset) {
            throw ArgumentError(
                fmt::format("The field '{}' ends past its struct of {} bytes.", field.name, size));
        }
    }
    DType result;
    result.size_ = size;
    result.compound_ = std::make_shared<Compound>(Compound{true, std::move(fields), size, {}});
    return result;
}

DType DType::repeated(std::size_t length) const {
    Compound compound = compound_ ? *compound_ : Compound{false, {}, size_, {}};
    compound.shape = length;
    for (const std::size_t inner : shape()) {
        compound.shape.append(static_cast<std::int64_t>(inner));
    }
    DType result = *this;
    if (__builtin_mul_overflow(size_, length, &result.size_)) {
        throw OutOfMemoryError(fmt::format("{} of {} take more than 2^64 bytes.", length, str()));
    }
    result.compound_ = std::make_shared<Compound>(std::move(compound));
    return result;
}

bool DType::is_struct() const { return compound_ && compound_->is_struct; }

std::span<const Field> DType::fields() const {
    return compound_ ? compound_->fields : std::span<const Field>();
}

Shape DType::shape() const { return compound_ ? compound_->shape : Shape(); }

DType DType::base() const {
    if (!is_struct()) {
        return scalar_;
    }
    return compound_->shape.rank() == 0 ? *this
                                        : structure(compound_->fields, compound_->base_size);
}

std::string DType::str() const {
    std::string text(name_of(scalar_));
    if (is_struct()) {
        std::vector<std::string> parts;
        for (const Field& field : fields()) {
            parts.push_back(
                fmt::format("{}: {} at {}", field.name, field.dtype.str(), field.offset));
        }
        text = fmt::format("{} of {} bytes",
                           parts.empty() ? "a struct"
                                         : "{" + fmt::to_string(fmt::join(parts, ", ")) + "}",
                           compound_->base_size);
    }
    return shape().rank() == 0 ? text : fmt::format("{}[{}]", text, fmt::join(shape(), ", "));
}

bool DType::operator==(const DType& other) const {
    if (scalar_ != other.scalar_ || size_ != other.size_) {
        return false;
    }
    if (!compound_ || !other.compound_ || compound_ == other.compound_) {
        return compound_ == other.compound_;
    }
    return is_struct() == other.is_struct() && compound_->shape == other.compound_->shape &&
           std::ranges::is_permutation(fields(), other.fields());
}

} // namespace kernlet
