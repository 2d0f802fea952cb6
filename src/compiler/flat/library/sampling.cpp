// Addressing, filtering and the choice of mip levels.

#include "compiler/flat/library/math.hpp"
#include "compiler/flat/library/texels.hpp"

#include <array>

namespace kernlet::compiler::flat {
namespace {

Term whole_part(Term x) { return x.builder->add(Op::chop_signed, Type::u32, {x}); }
Term as_real(Term size) { return convert(Type::f32, size, true); }

/// A face of a cube, and a direction in that face's own axes. It is of floats or of integers.
struct OnFace {
    OnFace(Term face, Term x, Term y, Term z) : face(face) {
        const auto signed_like_face = [&](Term each) {
            return select(is_zero(face & 1), each, -each);
        };
        const Term is_x = less(face, like(face, 2)), is_y = equal(face >> 1, like(face, 1));
        s = select(is_x, signed_like_face(-z), select(is_y, x, signed_like_face(x)));
        t = select(is_y, signed_like_face(z), -y);
        major = signed_like_face(select(is_x, x, select(is_y, y, z)));
    }
    OnFace(Term x, Term y, Term z) : OnFace(face_of(x, y, z), x, y, z) {}

    static Term face_of(Term x, Term y, Term z) {
        const auto size = [](Term each) { return select(is_negative(each), -each, each); };
        const auto numbered = [](Term each, std::uint32_t first) {
            return select(is_negative(each), each.builder->uint(first + 1),
                          each.builder->uint(first));
        };
        return select(less(size(z), size(x)) | less(size(z), size(y)),
                      select(less(size(y), size(x)), numbered(x, 0), numbered(y, 2)),
                      numbered(z, 4));
    }

    Term face, s, t, major;
};

/// The column, row and face of the texel next door to one that lies just past one edge of a face.
Terms across_edge(const Terms& operands) {
    const Term size = operands[0], face = operands[3];
    // In half texels from the cube's centre, so that all is exact.
    const Term sign = 1 - (face & 1) * 2;
    const Term s = 2 * operands[1] + 1 - size, t = 2 * operands[2] + 1 - size;
    const Term is_x = less(face, like(face, 2)), is_y = equal(face >> 1, like(face, 1));
    const OnFace next(select(is_x, sign * size, select(is_y, s, sign * s)),
                      select(is_y, sign * size, -t),
                      select(is_x, -sign * s, select(is_y, sign * t, sign * size)));
    const auto texel = [&](Term along) {
        return apply(Op::divide_signed, along + size - 1, like(size, 2));
    };
    return {texel(next.s), texel(next.t), next.face};
}

/// Of an index, a size, and whether every other copy is mirrored.
Terms repeated(const Terms& operands) {
    const Term size = maximum(operands[1], like(operands[1], 1));
    const Term period = select(operands[2], 2 * size, size);
    const Term signed_rest = apply(Op::remainder_signed, operands[0], period);
    const Term rest = select(is_negative(signed_rest), signed_rest + period, signed_rest);
    return {select(less(rest, size), rest, period - 1 - rest)};
}

/// The body of a function that samples or gathers. Its operands are the image's fields, the
/// sampler's two, three coordinates, the layer, three offsets, and the level or the channel.
class Lookup {
  public:
    Lookup(const Image& outer, const Terms& operands)
        : image_(outer, operands), code_(*operands[0].builder),
          own_(operands.begin() + Image::field_count, operands.end()),
          is_linear_(!is_zero(own_[0])), layer_(own_[5]) {}

    Terms sample() const {
        const Term zero = code_.number(Type::f32, 0);
        const Term mip = clamp(own_.back(), zero, as_real(image_.levels - 1));
        const auto unfiltered = [&] {
            return nearest(image_.level(whole_part(apply(Op::ceil, mip + 0.5)) - 1));
        };
        if (image_.channel_type() != Type::f32) {
            return unfiltered();
        }
        return code_.choose(
            is_linear_,
            [&] {
                return between(whole_part(mip), mip - apply(Op::floor, mip),
                               [&](Term index) { return filtered(image_.level(index)); });
            },
            unfiltered);
    }

    Terms gather() const {
        const Level level = image_.level(code_.uint(0));
        const auto texels = square(level, span(0, level.width, true).first,
                                   span(1, level.height, true).first, layer_);
        Terms values;
        for (const std::size_t corner : {2, 3, 1, 0}) {
            const Terms& texel = texels[corner];
            const Term is_even = is_zero(own_.back() & 1);
            values.push_back(select(is_zero(own_.back() & 2), select(is_even, texel[0], texel[1]),
                                    select(is_even, texel[2], texel[3])));
        }
        return values;
    }

  private:
    /// Along one axis: the first texel that a filter reads, and the weight of the second.
    struct Span {
        Term first, weight;
    };

    bool is(TextureDimension dimension) const { return image_.type.dimension == dimension; }

    Span span(std::size_t axis, Term size, bool linear) const {
        const Term scaled = own_[2 + axis] * as_real(size);
        const Term position =
            clamp(linear ? scaled - 0.5 : scaled, like(scaled, -1e9), like(scaled, 1e9));
        const Term first = apply(Op::floor, position);
        return {whole_part(first) + own_[6 + axis], position - first};
    }

    /// At a border it stays outside, where a texel loads as zero.
    Term wrapped(std::size_t axis, Term index, Term size) const {
        const auto has = [&](Address mode) {
            return equal(own_[1] >> 8 * axis & 255, code_.uint(std::uint32_t(mode)));
        };
        const Term mirrors = has(Address::mirror);
        const Term repeats = (mirrors | has(Address::repeat)) & !less(index, size);
        return select(
            repeats, image_.library.call("repeated", repeats, {index, size, mirrors}, repeated)[0],
            select(has(Address::clamp), limited_signed(index, code_.uint(0), size - 1), index));
    }

    Terms fetch(const Level& level, Term x, Term y, Term z) const {
        if (is(TextureDimension::cube)) {
            const Term outside = !level.contains(x, y, z);
            const Terms next =
                image_.library.call("across_edge", outside, {level.width, x, y, z}, across_edge);
            x = select(outside, next[0], x);
            y = select(outside, next[1], y);
            z = select(outside, next[2], z);
        }
        Terms texel = image_.load(level.contains(x, y, z), level.index_of(x, y, z));
        texel[3] = select(image_.has_alpha(), texel[3], like(texel[3], 1));
        return texel;
    }

    Terms nearest(const Level& level) const {
        const auto along = [&](std::size_t axis, Term size) {
            const Term index = span(axis, size, false).first;
            return is(TextureDimension::cube) ? limited_signed(index, code_.uint(0), size - 1)
                                              : wrapped(axis, index, size);
        };
        const Term x = along(0, level.width);
        const Term y = is(TextureDimension::d1) ? code_.uint(0) : along(1, level.height);
        return fetch(level, x, y, is(TextureDimension::d3) ? along(2, level.depth) : layer_);
    }

    /// Two rows of two texels.
    std::array<Terms, 4> square(const Level& level, Term x, Term y, Term z) const {
        const bool is_cube = is(TextureDimension::cube);
        const auto both = [&](std::size_t axis, Term first, Term size) -> Terms {
            if (is_cube) {
                first = limited_signed(first, like(first, -1), size - 1);
                return {first, first + 1};
            }
            return {wrapped(axis, first, size), wrapped(axis, first + 1, size)};
        };
        const Terms columns = both(0, x, level.width), rows = both(1, y, level.height);
        std::array<Terms, 4> texels;
        for (std::size_t i = 0; i < 4; ++i) {
            texels[i] = fetch(level, columns[i % 2], rows[i / 2], z);
        }
        // Only three faces meet at a cube's corner. Their mean stands in for the fourth texel.
        const auto found = texels;
        for (std::size_t i = 0; is_cube && i < 16; ++i) {
            const auto other = [&](std::size_t flip) { return found[i / 4 ^ flip][i % 4]; };
            const Term is_corner =
                !(less(columns[i / 4 % 2], level.width) | less(rows[i / 8], level.height));
            texels[i / 4][i % 4] =
                select(is_corner,
                       is_float(other(0).type()) ? (other(3) + other(1) + other(2)) / 3 : other(3),
                       other(0));
        }
        return texels;
    }

    /// A texel with no weight is left out, in case it is infinite.
    static Terms blend(Terms first, const Terms& second, Term weight) {
        for (std::size_t i = 0; i < first.size(); ++i) {
            first[i] = select(less(like(weight, 0), weight),
                              first[i] * (1 - weight) + second[i] * weight, first[i]);
        }
        return first;
    }

    /// Blends what `texel` gives at `first` and after it. It is a loop, since that code is long.
    Terms between(Term first, Term weight, const std::function<Terms(Term)>& texel) const {
        Terms start(4, like(weight, 0));
        start.push_back(first);
        Terms sum = code_.loop(
            start,
            [&](const Terms& last) {
                const Terms own = texel(last[4]);
                Terms next = blend({last.begin(), last.begin() + 4}, own, weight);
                const Term is_first = equal(last[4], first);
                for (std::size_t i = 0; i < 4; ++i) {
                    next[i] = select(is_first, own[i], next[i]);
                }
                next.insert(next.end(), {last[4] + 1, is_first & less(like(weight, 0), weight)});
                return next;
            },
            true);
        sum.pop_back();
        return sum;
    }

    Terms filtered(const Level& level) const {
        const Span x = span(0, level.width, true);
        if (is(TextureDimension::d1)) {
            const auto at = [&](Term index) {
                return fetch(level, wrapped(0, index, level.width), code_.uint(0), code_.uint(0));
            };
            const Terms first = at(x.first);
            return blend(first, at(x.first + 1), x.weight);
        }
        const Span y = span(1, level.height, true);
        const auto in_slice = [&](Term z) {
            const auto texels = square(level, x.first, y.first, z);
            const Terms upper = blend(texels[0], texels[1], x.weight);
            return blend(upper, blend(texels[2], texels[3], x.weight), y.weight);
        };
        if (!is(TextureDimension::d3)) {
            return in_slice(layer_);
        }
        const Span z = span(2, level.depth, true);
        return between(z.first, z.weight,
                       [&](Term slice) { return in_slice(wrapped(2, slice, level.depth)); });
    }

    const Image image_;
    Builder& code_;
    const Terms own_;
    const Term is_linear_, layer_;
};

} // namespace

Terms sample_texture(const Image& image, Op op, const Terms& sampler, const Terms& x) {
    Terms at(x.begin() + 1, x.begin() + 4);
    Term layer = x[0].builder->uint(0), last = x[7];
    std::optional<OnFace> direction;
    if (image.type.dimension == TextureDimension::cube) {
        const OnFace& on = direction.emplace(at[0], at[1], at[2]);
        at = {0.5 * on.s / on.major + 0.5, 0.5 * on.t / on.major + 0.5, like(at[2], 0)};
        layer = on.face;
    } else if (image.type.dimension == TextureDimension::d2_array) {
        layer = whole_part(apply(Op::rint, clamp(at[2], like(at[2], 0), as_real(image.depth - 1))));
    }
    if (op == Op::sample_gradient) {
        // The square of how many texels of level 0 a change of coordinates crosses.
        const auto squared_step = [&](Term u, Term v, Term w) {
            if (direction) {
                const OnFace step(layer, u, v, w), &on = *direction;
                const Term scale = 0.5 / (on.major * on.major);
                u = scale * (on.major * step.s - on.s * step.major);
                v = scale * (on.major * step.t - on.t * step.major);
                w = like(w, 0);
            }
            u = u * as_real(image.width);
            v = v * as_real(image.height);
            w = w * as_real(image.depth);
            return u * u + v * v + w * w;
        };
        const Term first = squared_step(x[7], x[8], x[9]);
        last = 0.5 * elementary(image.library, Op::log2,
                                {maximum(first, squared_step(x[10], x[11], x[12]))});
    }
    Terms operands = image.fields();
    operands.insert(operands.end(),
                    {sampler[0], sampler[1], at[0], at[1], at[2], layer, x[4], x[5], x[6], last});
    const bool gathers = op == Op::gather_texels;
    return image.library.call(
        image.name_for(gathers ? "gather" : "sample"), x[0], operands, [&](const Terms& given) {
            return gathers ? Lookup(image, given).gather() : Lookup(image, given).sample();
        });
}

} // namespace kernlet::compiler::flat
