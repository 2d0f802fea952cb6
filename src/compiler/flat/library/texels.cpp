// Where a texel lies, and how its channels are stored. A format that is a constant folds to its
// own few instructions.

#include "compiler/flat/library/texels.hpp"

#include "compiler/flat/library/math.hpp"
#include "core/execution.hpp"

#include <fmt/format.h>

#include <cmath>

namespace kernlet::compiler::flat {
namespace {

using Sample = TextureType::Sample;

std::uint32_t format_word(TexelEncoding encoding, std::uint32_t channels, std::uint32_t bytes,
                          bool bgra = false) {
    return std::uint32_t(encoding) | channels << 8 | bytes << 16 | std::uint32_t(bgra) << 24;
}

Term is_equal(Term a, double b) { return equal(a, like(a, b)); }

class Texel {
  public:
    Texel(const Image& image, Term format, Term guard, Term index)
        : image_(image), code_(*format.builder), guard_(guard), index_(index),
          encoding_(format & 255), channels_(format >> 8 & 255), bytes_(format >> 16 & 255),
          is_bgra_(!is_zero(format >> 24)),
          most_(select(is_equal(bytes_, 1), code_.uint(0xff), code_.uint(0xffff))) {}

    Terms load() const {
        const Terms words = move(Op::load, {}, 16);
        Terms texel = code_.choose(
            is_equal(bytes_, 4),
            [&] {
                return code_.choose(
                    is_packed(), [&] { return unpack(words[0]); },
                    [&] {
                        return each(words,
                                    [&](Term x) { return bitcast(image_.channel_type(), x); });
                    });
            },
            [&] {
                Terms narrow;
                for (int i = 0; i < 4; ++i) {
                    narrow.push_back(select(is_equal(bytes_, 1), words[0] >> 8 * i,
                                            words[i / 2] >> 16 * (i % 2)) &
                                     most_);
                }
                return swapped(decode(narrow));
            });
        for (int i = 1; i < 4; ++i) {
            const Term missing = select(guard_, like(texel[i], i == 3), like(texel[i], 0));
            texel[i] =
                select(less(code_.uint(i), channels_) | (is_packed() & guard_), texel[i], missing);
        }
        return texel;
    }

    void store(const Terms& texel) const {
        move(Op::store,
             code_.choose(
                 is_equal(bytes_, 4),
                 [&] {
                     Terms words = each(texel, [](Term x) { return bitcast(Type::u32, x); });
                     words[0] = code_.choose(
                         is_packed(), [&] { return Terms{pack(texel)}; },
                         [&] { return Terms{words[0]}; })[0];
                     return words;
                 },
                 [&] {
                     const Terms x =
                         each(encode(swapped(texel)), [&](Term bits) { return bits & most_; });
                     return Terms{select(is_equal(bytes_, 1),
                                         x[0] | x[1] << 8 | x[2] << 16 | x[3] << 24,
                                         x[0] | x[1] << 16),
                                  x[2] | x[3] << 16, code_.uint(0), code_.uint(0)};
                 }),
             16);
    }

  private:
    static Terms each(Terms values, const std::function<Term(Term)>& change) {
        std::ranges::transform(values, values.begin(), change);
        return values;
    }
    Term is(TexelEncoding encoding) const { return is_equal(encoding_, double(encoding)); }
    Term is_packed() const {
        return image_.type.sample != Sample::floating
                   ? code_.boolean(false)
                   : !less(encoding_, like(encoding_, double(TexelEncoding::rgb10a2)));
    }

    /// The floats of rg11b10 are the upper bits of halves without a sign.
    Terms unpack(Term word) const {
        Terms texel;
        for (int i = 0; i < 4; ++i) {
            const int most = i < 3 ? 1023 : 3;
            const Term real = i < 2    ? from_half((word >> 11 * i & 0x7FF) << 4)
                              : i == 2 ? from_half(word >> 22 << 5)
                                       : code_.number(Type::f32, 1);
            texel.push_back(select(is(TexelEncoding::rg11b10), real,
                                   convert(Type::f32, word >> 10 * i & most, true) / most));
        }
        return texel;
    }

    Term pack(const Terms& texel) const {
        Term integers = code_.uint(0), reals = code_.uint(0);
        for (int i = 0; i < 4; ++i) {
            integers = integers | whole(clamp(texel[i], 0, 1) * (i < 3 ? 1023 : 3)) << 10 * i;
        }
        for (int i = 0; i < 3; ++i) {
            const Term x = texel[i];
            const int dropped = i < 2 ? 4 : 5;
            const Term finite =
                (to_half(clamp(x, 0, 65536 - (32 << dropped))) & 0x7FFF) + (1 << (dropped - 1));
            const Term half =
                select(is_nan(x), code_.uint(0x7E00),
                       select(equal(x, like(x, INFINITY)), code_.uint(0x7C00), finite));
            reals = reals | half >> dropped << 11 * i;
        }
        return select(is(TexelEncoding::rg11b10), reals, integers);
    }

    Term whole(Term x) const { return code_.add(Op::chop_signed, Type::u32, {apply(Op::rint, x)}); }

    Terms swapped(const Terms& x) const {
        return {select(is_bgra_, x[2], x[0]), x[1], select(is_bgra_, x[0], x[2]), x[3]};
    }
    /// What `value` is for channels of one byte, or of two.
    Term by_width(double (*value)(double most)) const {
        return select(is_equal(bytes_, 1), code_.number(Type::f32, value(0xff)),
                      code_.number(Type::f32, value(0xffff)));
    }

    /// Moves the texel as up to four words, in one access of `size` bytes or fewer.
    Terms move(Op op, const Terms& words, std::uint8_t size) const {
        const auto at_once = [&] {
            const std::uint32_t count = std::max(size / 4, 1);
            Terms operands{guard_, index_, image_.data};
            operands.insert(operands.end(), words.begin(),
                            words.begin() + (op == Op::store ? count : 0));
            Terms moved = code_.add_several(
                {.op = op,
                 .type = op == Op::store ? Type::none : Type::u32,
                 .in = values_of(operands),
                 .access = {.region = code_.region(Region::Kind::anywhere, image_.type.storage),
                            .bytes = std::min<std::uint8_t>(size, 4),
                            .alignment = size,
                            .stride = size},
                 .count = count});
            moved.resize(op == Op::store ? 0 : 4, code_.uint(0));
            return moved;
        };
        return size == 1 ? at_once()
                         : code_.choose(is_equal(channels_ * bytes_, size), at_once,
                                        [&] { return move(op, words, size / 2); });
    }

    /// Applies the curve of sRGB, one way or the other, to the colours of a texel.
    Terms curved(const Terms& texel, bool to_linear) const {
        Library& library = image_.library;
        const auto curve = [&](const Terms& operands) {
            const Term x = operands[0];
            const auto power = [&](Term base, double exponent) {
                return elementary(library, Op::pow, {base, like(x, exponent)});
            };
            return Terms{to_linear ? select(less_equal(x, like(x, 0.04045)), x / 12.92,
                                            power((x + 0.055) / 1.055, 2.4))
                                   : select(less_equal(x, like(x, 0.0031308)), x * 12.92,
                                            1.055 * power(x, 1 / 2.4) - 0.055)};
        };
        const auto colours = [&] {
            Terms result = texel;
            for (int i = 0; i < 3; ++i) {
                result[i] = library.call(to_linear ? "from_srgb" : "to_srgb", code_.boolean(true),
                                         {texel[i]}, curve)[0];
            }
            return result;
        };
        return code_.choose(is(TexelEncoding::srgb), colours, [&] { return texel; });
    }

    Terms decode(const Terms& narrow) const {
        const Term spare = 32 - 8 * bytes_;
        const auto with_sign = [&](Term x) {
            return apply(Op::shift_right_signed, x << (spare & 31), spare & 31);
        };
        if (image_.type.sample != Sample::floating) {
            return image_.type.sample == Sample::sint ? each(narrow, with_sign) : narrow;
        }
        const auto from_signed = [&](Term x) {
            return maximum(convert(Type::f32, with_sign(x), true) /
                               by_width([](double most) { return (most - 1) / 2; }),
                           code_.number(Type::f32, -1));
        };
        // As exact as x / most, without the division.
        const auto from_unsigned = [&](Term bits) {
            const Term x = convert(Type::f32, bits, true);
            return x * by_width([](double most) { return 1 / (most + 1); }) +
                   x * by_width([](double most) { return 1 / (most * (most + 1)); });
        };
        return code_.choose(
            is(TexelEncoding::floating), [&] { return each(narrow, from_half); },
            [&] {
                return code_.choose(
                    is(TexelEncoding::snorm), [&] { return each(narrow, from_signed); },
                    [&] { return curved(each(narrow, from_unsigned), true); });
            });
    }

    Terms encode(const Terms& texel) const {
        if (image_.type.sample != Sample::floating) {
            return each(texel, [&](Term x) {
                return image_.type.sample == Sample::uint
                           ? minimum(x, most_)
                           : limited_signed(x, ~(most_ >> 1), most_ >> 1);
            });
        }
        const auto to_signed = [&](Term x) {
            return whole(select(is_nan(x), like(x, 0), clamp(x, -1, 1)) *
                         by_width([](double most) { return (most - 1) / 2; }));
        };
        const auto to_unsigned = [&](Term x) {
            return whole(clamp(x, 0, 1) * by_width([](double most) { return most; }));
        };
        return code_.choose(
            is(TexelEncoding::floating), [&] { return each(texel, to_half); },
            [&] {
                return code_.choose(
                    is(TexelEncoding::snorm), [&] { return each(texel, to_signed); },
                    [&] { return each(curved(texel, false), to_unsigned); });
            });
    }

    const Image& image_;
    Builder& code_;
    Term guard_, index_, encoding_, channels_, bytes_, is_bgra_;
    /// The bits of a narrow channel.
    Term most_;
};

/// Runs `in_place` with the image's format if that is known or common, and else in a function.
Terms by_format(const Image& image, std::string_view name, Term guard, const Terms& operands,
                const std::function<Terms(const Texel&, std::span<const Term>)>& in_place) {
    const auto with = [&](const Image& seen, Term format, Term inside, std::span<const Term> rest) {
        return in_place(Texel(seen, format, inside, rest[0]), rest.subspan(1));
    };
    if (image.format.constant() && image.is_inline) {
        return with(image, image.format, guard, operands);
    }
    std::function<Terms()> way = [&] {
        Terms all = image.fields();
        all.insert(all.end(), operands.begin(), operands.end());
        return image.library.call(image.name_for(name), guard, all, [&](const Terms& given) {
            const Image inner(image, given);
            return with(inner, inner.format, given[0].builder->boolean(true),
                        std::span(given).subspan(Image::field_count));
        });
    };
    constexpr TexelEncoding plain[] = {TexelEncoding::floating, TexelEncoding::uint,
                                       TexelEncoding::sint};
    const TexelEncoding encoding = plain[std::size_t(image.type.sample)];
    std::vector<std::uint32_t> common{format_word(encoding, 1, 4), format_word(encoding, 4, 4)};
    if (image.type.sample == Sample::floating) {
        common.push_back(format_word(TexelEncoding::unorm, 4, 1));
    }
    Builder& code = *guard.builder;
    for (const std::uint32_t word : image.is_inline ? common : std::vector<std::uint32_t>()) {
        way = [&, word, otherwise = way] {
            return code.choose(
                equal(image.format, code.uint(word)),
                [&] { return with(image, code.uint(word), guard, operands); }, otherwise);
        };
    }
    return way();
}

} // namespace

Image::Image(Library& library, Builder& code, const Region& region, const TextureType& type)
    : library(library), type(type) {
    using execution::Texture;
    const auto field = [&](std::size_t offset, std::uint8_t bytes = 4) {
        return code.from_launch(bytes == 8 ? Type::u64 : Type::u32, region.slot + offset, bytes);
    };
    const bool is_flat = type.dimension <= TextureDimension::d2;
    data = field(offsetof(Texture, data), 8);
    width = field(offsetof(Texture, width));
    height =
        type.dimension == TextureDimension::d1 ? code.uint(1) : field(offsetof(Texture, height));
    depth = is_flat ? code.uint(1) : field(offsetof(Texture, depth));
    levels = field(offsetof(Texture, levels), 1);
    stack = field(offsetof(Texture, layer));
    const TextureFormat* const known = type.format;
    format = known ? code.uint(format_word(known->encoding, known->channels, size_of(known->scalar),
                                           known->bgra))
                   : field(offsetof(Texture, dimension)) >> 8 | field(offsetof(Texture, bgra), 1)
                                                                    << 24;
}

Image::Image(const Image& outer, const Terms& operands)
    : library(outer.library), type(outer.type), data(operands[0]), width(operands[1]),
      height(operands[2]),
      depth(type.dimension == TextureDimension::d2 ? like(width, 1) : operands[3]),
      levels(operands[4]), format(operands[5]), stack(operands[3]) {}

std::string Image::name_for(std::string_view function) const {
    constexpr std::string_view dimensions[] = {"1d", "2d", "array", "cube", "3d"};
    return fmt::format("{}_{}{}_{}", function, type.storage ? "storage_" : "",
                       dimensions[std::size_t(type.dimension)], "fui"[std::size_t(type.sample)]);
}

Type Image::channel_type() const { return type.sample == Sample::floating ? Type::f32 : Type::u32; }

Term Image::texel_size() const { return (format >> 8 & 255) * (format >> 16 & 255); }

Term Image::has_alpha() const {
    return is_equal(format >> 8 & 255, 4) | is_equal(format & 255, double(TexelEncoding::rgb10a2));
}

Terms Image::sizes(Term index) const {
    if (index.constant() == 0) {
        return {width, height, depth};
    }
    const auto shrunk = [&](Term length) {
        return maximum(length >> minimum(index, like(index, 31)), like(length, 1));
    };
    return {shrunk(width), shrunk(height),
            type.dimension == TextureDimension::d3 ? shrunk(depth) : depth};
}

Level Image::level(Term index) const {
    Terms operands = fields();
    operands.push_back(index);
    const auto add_up = [&](const Terms& given) {
        const Image inner(*this, given);
        Builder& code = *given[0].builder;
        const auto texels = [&](Term level) {
            const Terms size = inner.sizes(level);
            return convert(Type::u64, size[0] * size[1]) * convert(Type::u64, size[2]);
        };
        const Term before = code.loop(
            {code.uint(0), code.constant(Type::u64, 0)},
            [&](const Terms& round) {
                return Terms{round[0] + 1, round[1] + texels(round[0]),
                             less(round[0] + 1, given.back())};
            },
            true)[1];
        if (type.dimension != TextureDimension::d2) {
            return Terms{before};
        }
        return Terms{before * convert(Type::u64, inner.stack >> 16) +
                     (texels(given.back()) - texels(code.uint(0))) *
                         convert(Type::u64, inner.stack & 0xFFFF)};
    };
    const Terms size = sizes(index);
    return {size[0], size[1], size[2],
            library.call(name_for("texels_before"), !is_zero(index), operands, add_up)[0]};
}

Terms Image::load(Term guard, Term index) const {
    return by_format(*this, "load", guard, {index},
                     [](const Texel& texel, std::span<const Term>) { return texel.load(); });
}

void Image::store(Term guard, Term index, const Terms& channels) const {
    by_format(*this, "store", guard, {index, channels[0], channels[1], channels[2], channels[3]},
              [](const Texel& texel, std::span<const Term> values) {
                  texel.store({values.begin(), values.end()});
                  return Terms();
              });
}

Terms access_texture(const Image& image, Op op, const Terms& x) {
    if (op == Op::texture_size) {
        Terms sizes = image.sizes(x[1]);
        sizes.push_back(image.levels);
        for (Term& size : sizes) {
            size = select(x[0], size, like(size, 0));
        }
        return sizes;
    }
    const Term exists = x[4].constant() == 0 ? x[0] : x[0] & less(x[4], image.levels);
    const Level level = image.level(select(exists, x[4], like(x[4], 0)));
    const Term inside = exists & level.contains(x[1], x[2], x[3]),
               index = level.index_of(x[1], x[2], x[3]);
    if (op == Op::texel_offset) {
        return {select(inside, index * convert(Type::u64, image.texel_size()), like(index, -1))};
    }
    if (op == Op::read_texel) {
        return image.load(inside, index);
    }
    image.store(inside, index, {x.begin() + 5, x.end()});
    return {};
}

} // namespace kernlet::compiler::flat
