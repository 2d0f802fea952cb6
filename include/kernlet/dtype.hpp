#pragma once

#include <kernlet/export.hpp>
#include <kernlet/shape.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace kernlet {

/// The number types, named as in NumPy.
enum class Scalar : std::uint8_t {
    boolean,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
    float16,
    bfloat16,
    float32,
    float64,
    longdouble,
    complex64,
    complex128,
    clongdouble,
};

KERNLET_API std::size_t size_of(Scalar scalar);
KERNLET_API std::string_view name_of(Scalar scalar);

/// An IEEE binary16 number, as storage.
struct KERNLET_API Float16 {
    Float16() = default;
    explicit Float16(double value);
    explicit operator float() const;
    std::uint16_t bits = 0;
};

/// A bfloat16 number, as storage.
struct KERNLET_API BFloat16 {
    BFloat16() = default;
    explicit BFloat16(double value);
    explicit operator float() const;
    std::uint16_t bits = 0;
};

struct Field;

/// The type of one element, with NumPy's meaning: a scalar or a struct, repeated over `shape()`.
class KERNLET_API DType {
  public:
    DType(Scalar scalar = Scalar::float32) : scalar_(scalar), size_(size_of(scalar)) {}

    /// A struct of `size` bytes. One with no fields is opaque: it fits any struct of its size.
    static DType structure(std::vector<Field> fields, std::size_t size);
    /// `length` of this type, back to back.
    DType repeated(std::size_t length) const;

    bool is_scalar() const { return !compound_; }
    bool is_struct() const;
    /// Meaningful unless `is_struct()`.
    Scalar scalar() const { return scalar_; }
    std::span<const Field> fields() const;
    /// The dimensions that `repeated` added, outermost first.
    Shape shape() const;
    /// This type without those dimensions.
    DType base() const;
    std::size_t size() const { return size_; }
    /// Such as "float32" or "{pos: float32[3] at 0, mass: float32 at 12} of 16 bytes".
    std::string str() const;

    bool operator==(const DType& other) const;

  private:
    struct Compound;
    Scalar scalar_;
    std::size_t size_;
    std::shared_ptr<const Compound> compound_;
};

struct Field {
    std::string name;
    std::size_t offset = 0;
    DType dtype;

    bool operator==(const Field&) const = default;
};

/// The dtype of a C++ type: its scalar, or for any other trivially copyable type an opaque struct.
template <class T>
requires std::is_trivially_copyable_v<T> DType dtype_of() {
    if constexpr (std::is_same_v<T, bool>) {
        return Scalar::boolean;
    } else if constexpr (std::is_same_v<T, std::byte>) {
        return Scalar::uint8;
    } else if constexpr (std::is_integral_v<T>) {
        const auto first = static_cast<int>(std::is_signed_v<T> ? Scalar::int8 : Scalar::uint8);
        return static_cast<Scalar>(first + std::countr_zero(sizeof(T)));
    } else if constexpr (std::is_same_v<T, Float16>) {
        return Scalar::float16;
    } else if constexpr (std::is_same_v<T, BFloat16>) {
        return Scalar::bfloat16;
    } else if constexpr (std::is_same_v<T, float>) {
        return Scalar::float32;
    } else if constexpr (std::is_same_v<T, double>) {
        return Scalar::float64;
    } else {
        return DType::structure({}, sizeof(T));
    }
}

} // namespace kernlet
