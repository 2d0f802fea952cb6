#include "runtime/texture/texture_mips.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

namespace kernlet::runtime {
namespace {

double from_srgb(double stored) {
    const double value = stored / 255;
    return value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4);
}

double to_srgb(double value) {
    return 255 * (value <= 0.0031308 ? value * 12.92 : 1.055 * std::pow(value, 1 / 2.4) - 0.055);
}

/// One colour of a packed texel.
struct Field {
    unsigned shift, bits;
    /// With five bits of exponent, as a half has, and no sign. Any other is an integer.
    bool is_float;

    double read(std::uint32_t word) const {
        const std::uint32_t stored = word >> shift & ((1U << bits) - 1);
        Float16 half;
        half.bits = stored << (15 - bits);
        return is_float ? double{float(half)} : stored;
    }

    std::uint32_t write(double value) const {
        const std::uint32_t dropped = 15 - bits;
        const std::uint32_t half = Float16(value).bits & 0x7FFF;
        return (is_float ? (half + (1U << dropped >> 1)) >> dropped
                         : std::uint32_t(std::rint(value)))
               << shift;
    }
};

std::vector<Field> fields_of(TexelEncoding encoding) {
    switch (encoding) {
    case TexelEncoding::rgb10a2:
        return {{0, 10, false}, {10, 10, false}, {20, 10, false}, {30, 2, false}};
    case TexelEncoding::rg11b10: return {{0, 11, true}, {11, 11, true}, {22, 10, true}};
    default: return {};
    }
}

/// A texel of the larger level, and its share of a smaller one, along one axis.
struct Share {
    std::size_t index;
    double weight;
};

std::vector<std::vector<Share>> shares_of(std::size_t larger, std::size_t smaller) {
    std::vector<std::vector<Share>> shares(smaller);
    for (std::size_t to = 0; to < smaller; ++to) {
        // In units of which the whole axis has larger * smaller.
        const std::size_t begin = to * larger;
        const std::size_t end = begin + larger;
        for (std::size_t from = begin / smaller; from * smaller < end; ++from) {
            const auto part = std::min(end, (from + 1) * smaller) - std::max(begin, from * smaller);
            shares[to].push_back({from, static_cast<double>(part) / static_cast<double>(larger)});
        }
    }
    return shares;
}

template <class Channel> class Averager {
  public:
    Averager(const backend::TextureLayout& layout, std::uint32_t level, const std::byte* larger)
        : channels_(layout.format->channels),
          srgb_channels_(layout.format->encoding == TexelEncoding::srgb ? 3 : 0),
          fields_(fields_of(layout.format->encoding)), from_(layout.level_size(level - 1)),
          to_(layout.level_size(level)), larger_(larger) {}

    void fill(std::byte* out) const {
        const auto columns = shares_of(from_[0], to_[0]);
        const auto rows = shares_of(from_[1], to_[1]);
        for (const auto& slice : shares_of(from_[2], to_[2])) {
            for (const auto& row : rows) {
                for (const auto& column : columns) {
                    const Texel texel = encode(mean(column, row, slice));
                    std::memcpy(out, texel.data(), texel_size());
                    out += texel_size();
                }
            }
        }
    }

  private:
    using Texel = std::array<Channel, 4>;
    using Sums = std::array<double, 4>;
    using Shares = std::span<const Share>;

    std::size_t texel_size() const { return channels_ * sizeof(Channel); }

    Sums mean(Shares column, Shares row, Shares slice) const {
        Sums sums{};
        for (const Share& z : slice) {
            for (const Share& y : row) {
                for (const Share& x : column) {
                    add(sums, (z.index * from_[1] + y.index) * from_[0] + x.index,
                        x.weight * y.weight * z.weight);
                }
            }
        }
        return sums;
    }

    void add(Sums& sums, std::size_t index, double weight) const {
        using Number = std::conditional_t<std::is_integral_v<Channel>, double, float>;
        Texel texel{};
        std::memcpy(static_cast<void*>(texel.data()), larger_ + index * texel_size(), texel_size());
        const auto first = static_cast<Number>(texel[0]);
        for (std::size_t i = 0; i < std::max(channels_, fields_.size()); ++i) {
            const double value = fields_.empty() ? static_cast<Number>(texel[i])
                                                 : fields_[i].read(std::uint32_t(first));
            sums[i] += weight * (i < srgb_channels_ ? from_srgb(value) : value);
        }
    }

    Texel encode(const Sums& sums) const {
        Texel texel{};
        if (!fields_.empty()) {
            std::uint32_t word = 0;
            for (std::size_t i = 0; i < fields_.size(); ++i) {
                word |= fields_[i].write(sums[i]);
            }
            return {static_cast<Channel>(double(word))};
        }
        for (std::size_t i = 0; i < channels_; ++i) {
            const double value = i < srgb_channels_ ? to_srgb(sums[i]) : sums[i];
            texel[i] = static_cast<Channel>(std::is_integral_v<Channel> ? std::rint(value) : value);
        }
        return texel;
    }

    std::size_t channels_;
    /// These are averaged as light, not as stored.
    std::size_t srgb_channels_;
    /// Empty unless the format is packed.
    std::vector<Field> fields_;
    Extent from_;
    Extent to_;
    const std::byte* larger_;
};

} // namespace

std::vector<std::byte> average_level(const backend::TextureLayout& layout, std::uint32_t level,
                                     std::span<const std::byte> larger) {
    std::vector<std::byte> smaller(layout.level_bytes(level));
    const auto fill = [&]<class Channel>(Channel) {
        Averager<Channel>(layout, level, larger.data()).fill(smaller.data());
    };
    switch (layout.format->scalar) {
    case Scalar::int8: fill(std::int8_t{}); break;
    case Scalar::int16: fill(std::int16_t{}); break;
    case Scalar::int32: fill(std::int32_t{}); break;
    case Scalar::uint8: fill(std::uint8_t{}); break;
    case Scalar::uint16: fill(std::uint16_t{}); break;
    case Scalar::uint32: fill(std::uint32_t{}); break;
    case Scalar::float16: fill(Float16{}); break;
    default: fill(float{});
    }
    return smaller;
}

} // namespace kernlet::runtime
