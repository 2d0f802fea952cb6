#include "core/numbers.hpp"
#include "ops/common.hpp"

#include <kernlet/error.hpp>
#include <kernlet/texture.hpp>

#include <fmt/format.h>

#include <array>

namespace kernlet {
namespace ops {
namespace {

Value::Bytes element_of(const Value& value, const DType& dtype) {
    const auto* given = std::get_if<Value::Bytes>(&value.content);
    if (given && given->size() == dtype.size()) {
        return *given;
    }
    Value::Bytes bytes(dtype.size());
    // A number is the real part of a complex one.
    const Scalar scalar = dtype == Scalar::complex64    ? Scalar::float32
                          : dtype == Scalar::complex128 ? Scalar::float64
                                                        : dtype.scalar();
    const auto* whole = std::get_if<std::int64_t>(&value.content);
    if (!(whole && *whole == 0) &&
        (dtype.is_struct() || !store_number(scalar, value, bytes.data()))) {
        throw ArgumentError(fmt::format("fill: the buffer holds {}, but the value is {}.\nPass a "
                                        "number that it can hold, or one whole element.",
                                        dtype.str(), describe(value)));
    }
    return bytes;
}

Value::Bytes texel_of(const Value& value, const TextureFormat& format) {
    const auto* list = std::get_if<Value::List>(&value.content);
    const bool takes_floats = format.encoding == TexelEncoding::floating;
    Value::Bytes bytes(format.texel_size());
    bool fits = !list || list->size() == format.channels;
    for (std::size_t i = 0; fits && i < format.channels; ++i) {
        const Value& channel = list ? (*list)[i] : value;
        // Else 1.0 would pass as the stored number 1, which a shader sees as nearly black.
        const auto* real = std::get_if<double>(&channel.content);
        fits = (takes_floats || !real || *real == 0) &&
               store_number(format.scalar, channel, &bytes[i * size_of(format.scalar)]);
    }
    if (!fits) {
        throw ArgumentError(fmt::format(
            "fill: {} stores {} {}, but the value is {}.\nPass {} that it can hold, or one for "
            "each channel.",
            format.name, +format.channels, name_of(format.scalar), describe(value),
            takes_floats ? "a number" : "an integer"));
    }
    return bytes;
}

/// The 8 bytes whose repeats are repeats of `element`, if there are such.
std::optional<std::array<std::byte, 8>> pattern_of(const Value::Bytes& element) {
    std::array<std::byte, 8> pattern{};
    for (std::size_t i = 0; i < pattern.size(); ++i) {
        pattern[i] = element[i % element.size()];
    }
    for (std::size_t i = 0; i < element.size() + pattern.size(); ++i) {
        if (element[i % element.size()] != pattern[i % pattern.size()]) {
            return std::nullopt;
        }
    }
    return pattern;
}

/// Writes `start`, and then doubles what is there.
void fill_by_copies(const Buffer& bytes, std::span<const std::byte> start) {
    bytes.slice(0, start.size()).write(bytes.device().array(start));
    for (std::size_t done = start.size(); done < bytes.size(); done *= 2) {
        const std::size_t size = std::min(done, bytes.size() - done);
        bytes.slice(done, done + size).write(bytes.slice(0, size));
    }
}

void fill(const Buffer& bytes, const Value::Bytes& element) {
    const auto pattern = pattern_of(element);
    if (!pattern) {
        fill_by_copies(bytes, element);
        return;
    }
    const std::size_t tail = bytes.size() % 4;
    const Buffer words = bytes.slice(0, bytes.size() - tail).view(Scalar::uint32);
    if (words.size() > 0) {
        const Tiling tiling{128, 16};
        const Kernel& kernel = builtin(bytes.device(), "fill.wgsl", "fill", tiling.defines({}));
        for_each_window(words, tiling, [&](const Window& window) {
            kernel(window.grid, window.of(words), *pattern);
        });
    }
    if (tail > 0) {
        fill_by_copies(bytes.slice(words.nbytes(), bytes.size()),
                       std::span(*pattern).subspan(words.nbytes() % 8, tail));
    }
}

} // namespace
} // namespace ops

void Buffer::fill(const Value& value) const {
    const Value::Bytes element = ops::element_of(value, dtype_);
    if (nbytes() > 0) {
        const ProfileName name([&] { return fmt::format("fill {}", shape_.str()); });
        ops::fill(ops::bytes_of(*this), element);
    }
}

void Texture::fill(const Value& value) const {
    const Value::Bytes texel = ops::texel_of(value, format());
    const ProfileName name([&] { return fmt::format("fill {}", shape().str()); });
    const Buffer texels = device().empty(shape().count(), format().scalar);
    ops::fill(ops::bytes_of(texels), texel);
    for (std::uint32_t index = 0; index < mip_levels(); ++index) {
        write(texels.slice(0, shape(index).count()), index);
    }
}

} // namespace kernlet
