#include "ops/common.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

namespace kernlet {
namespace ops {
namespace {

/// As in astype.wgsl.
struct Format {
    enum Kind : std::uint32_t {
        boolean,
        unsigned_integer,
        signed_integer,
        floating
    }; // NOLINT(performance-enum-size)

    std::uint32_t bits;
    std::uint32_t numbers;
    Kind kind;
    std::uint32_t fraction = 0;

    std::string wgsl() const {
        return fmt::format("Format({}, {}, {}, {})", bits, numbers, std::uint32_t(kind), fraction);
    }
};

Format format_of(const DType& dtype) {
    const Scalar scalar = dtype.scalar();
    if (!dtype.is_scalar() || scalar == Scalar::longdouble || scalar == Scalar::clongdouble) {
        throw ArgumentError(fmt::format(
            "astype: no device converts {}.\nConvert it on the host, with numpy().astype().",
            dtype.str()));
    }
    const auto bits = static_cast<std::uint32_t>(8 * dtype.size());
    switch (scalar) {
    case Scalar::boolean: return {bits, 1, Format::boolean};
    case Scalar::float16: return {bits, 1, Format::floating, 10};
    case Scalar::bfloat16: return {bits, 1, Format::floating, 7};
    case Scalar::float32: return {bits, 1, Format::floating, 23};
    case Scalar::float64: return {bits, 1, Format::floating, 52};
    case Scalar::complex64: return {bits / 2, 2, Format::floating, 23};
    case Scalar::complex128: return {bits / 2, 2, Format::floating, 52};
    default:
        return {bits, 1,
                scalar < Scalar::uint8 ? Format::signed_integer : Format::unsigned_integer};
    }
}

Buffer converted(const Buffer& x, const DType& dtype) {
    const Device device = x.device();
    Format from = format_of(x.dtype());
    Format to = format_of(dtype);
    const bool wide = from.bits == 64 || to.bits == 64;
    if (wide) {
        require_feature("astype", device, "i64", from.bits == 64 ? x.dtype() : dtype);
    }
    // Between complex types, the parts convert one by one.
    const std::size_t parts = std::min(from.numbers, to.numbers);
    from.numbers /= parts;
    to.numbers /= parts;
    const std::size_t from_size = x.dtype().size() / parts;
    const std::size_t to_size = dtype.size() / parts;
    const std::size_t count = x.count() * parts;

    const Buffer words = device.empty<std::uint32_t>(divide_up(count * to_size, 4));
    const auto launch = [&](std::size_t begin, std::size_t end, std::size_t each, Defines defines) {
        defines.insert({{"BITS", wide ? "64u" : "32u"}, {"THREADS", "128"}});
        const std::size_t step = window_size(device, 16) / 1024 * 256;
        for (; begin < end; begin += step) {
            const std::size_t last = std::min(begin + step, end);
            builtin(device, "astype.wgsl", "astype", defines)(
                threads(static_cast<std::int64_t>(divide_up(last - begin, each))),
                words_of(bytes_of(x).slice(begin * from_size, last * from_size)),
                words.slice(begin * to_size / 4, divide_up(last * to_size, 4)), from, to);
        }
    };

    // One kernel takes every pair of types. A kernel for one pair is faster, but must be compiled.
    const std::size_t bulk = count >= 1 << 18 ? count / 256 * 256 : 0;
    const std::size_t in_word = divide_up(4, to_size);
    if (bulk != 0) {
        Defines pair{{"SOURCE", from.wgsl()}, {"TARGET", to.wgsl()}};
        std::size_t each = in_word;
        // A processor's lanes load neighbouring words faster than neighbouring quads.
        if (device.kind() == DeviceKind::gpu) {
            each = 16 / std::min(from_size, to_size);
            pair.insert({{"SOURCE_QUADS", std::to_string(each * from_size / 16)},
                         {"TARGET_QUADS", std::to_string(each * to_size / 16)}});
        }
        launch(0, bulk, each, std::move(pair));
    }
    launch(bulk, count, in_word, {});
    return bytes_of(words).slice(0, count * to_size).view(dtype).reshape(x.shape());
}

} // namespace
} // namespace ops

Buffer Buffer::astype(const DType& dtype) const {
    const ProfileName name(
        [&] { return fmt::format("astype {} to {}", shape_.str(), dtype.str()); });
    return dtype == dtype_ ? copy() : ops::converted(*this, dtype);
}

} // namespace kernlet
