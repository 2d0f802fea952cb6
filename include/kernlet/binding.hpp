#pragma once

#include <kernlet/dtype.hpp>
#include <kernlet/export.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace kernlet {

namespace runtime {
class Layout;
}

/// One of a kernel's parameters, as the shader declares it.
struct KERNLET_API Binding {
    std::string name;
    /// "storage", "uniform", "push_constant", "texture", "texel_buffer", "sampler" or
    /// "threadgroup".
    std::string_view kind;
    bool writable = false;
    /// Whether this entry point needs it.
    bool used = true;
    std::uint32_t group = 0;
    std::uint32_t index = 0;
    /// As the shader spells it.
    std::string type;
    /// One element, with the shader's offsets and padding. Textures and samplers have none.
    std::optional<DType> dtype;
    /// Whether its length is left to the argument.
    bool runtime_sized = false;
    /// The fewest bytes that its argument may have.
    std::size_t min_size = 0;
    /// Whether its whole value is one pointer, so that a buffer for it stands for its address.
    bool is_pointer = false;
    /// For an array of bindings, which takes a list: its length, or 0 if that is left to the list.
    /// All else describes one item.
    std::optional<std::uint32_t> count{};
    /// For a binding `x`: whether the entry point reads `x_shape`, `x_strides` or `x_ndim`, which a
    /// launch fills if they are left out, and the position of the `x_strides` that it reads.
    bool is_described = false;
    std::optional<std::size_t> strides_position{};

    /// For a struct that ends in a runtime-sized array: its dtype with `length` elements there.
    DType sized(std::size_t length) const;
    /// Whether a buffer of this dtype and shape fits.
    bool accepts(const DType& buffer_dtype, const Shape& shape) const;

    std::shared_ptr<const runtime::Layout> layout;
};

} // namespace kernlet
