// On cuda, a thread's elements of each 16 x 8 sums are those that `mma` and `wgmma` give it.

#include "compiler/flat/tiles/products.hpp"

#include "compiler/flat/passes/cuda/passes.hpp"

namespace kernlet::compiler::flat {
namespace {

/// One staged operand. Its *outer* axis is the one that is not k.
struct Factor {
    const Staged& staged;
    bool is_left;

    bool lies_along_k() const { return staged.form.by_rows == is_left; }

    /// So many steps of k at each of the `outers`, of which each `run` are neighbours.
    std::vector<Terms> read(const std::vector<Place>& outers, std::uint32_t run, Place k,
                            std::uint32_t steps) const {
        std::vector<Terms> values(outers.size());
        for (std::size_t i = 0; i < outers.size(); i += lies_along_k() ? 1 : run) {
            if (lies_along_k()) {
                values[i] = staged.read(outers[i], k, steps);
                continue;
            }
            for (std::uint32_t step = 0; step < steps; ++step) {
                for (std::size_t j = i; const Term& value : staged.read(k + step, outers[i], run)) {
                    values[j++].push_back(value);
                }
            }
        }
        return values;
    }

    /// The registers for 16 x 16 numbers of 16 bits, or with a `count` of 2 for 16 x 8 of b.
    Terms read_tiles(Place outer, std::uint32_t k, std::uint32_t count) const {
        const Term lane = own_lane(*outer.own.builder), line = lane & 7;
        const Term low = lane & 8, high = count == 2 ? like(lane, 0) : (lane & 16) / 2;
        const Term further = outer.own + (is_left ? low : high), deeper = is_left ? high : low;
        return lies_along_k()
                   ? staged.read({further + line, outer.more}, {deeper, k}, count, Op::load_tiles)
                   : staged.read({deeper + line, k}, {further, outer.more}, count,
                                 Op::load_tiles_turned);
    }

    /// The two words by which `wgmma` finds its part: from `outer` and `k` on.
    Terms describe(Term outer, std::uint32_t more, std::uint32_t k) const {
        Builder& code = *outer.builder;
        const Staging& form = staged.form;
        const std::uint32_t span = form.span, panel = form.lines() * span, bytes = form.bytes();
        const auto along = [&](std::uint32_t i) {
            return i * bytes / span * panel + i * bytes % span;
        };
        const Term first =
            Staged{form, staged.region, code.uint(0)}.address_of({code.uint(0)}, {code.uint(0)}) +
            outer * (lies_along_k() ? span : bytes * form.lines());
        const std::uint32_t further =
            staged.offset + (lies_along_k() ? more * span + along(k) : along(more) + k * span);
        const std::uint32_t mode = span == 128 ? 1 : span == 64 ? 2 : 3;
        // All count in 16 bytes: the start, the way to the next panel, and that to the next 8
        // lines.
        return {((first >> 4) & 0x3fff) + (staged.start >> 4) +
                    std::uint32_t{further / 16 + ((lies_along_k() ? 1 : panel / 16) << 16)},
                code.uint(8 * span / 16 | mode << 30)};
    }
};

Term as_word(const Terms& parts, std::uint32_t bits) {
    Term word = parts[0];
    for (std::size_t i = 1; i < parts.size(); ++i) {
        word = word | parts[i] << double(i * bits);
    }
    return word;
}

/// The positions in a share of a band's sums in so many columns, as tensor cores order them.
std::vector<std::uint32_t> sums_in(const TileLayout& c, std::uint32_t band, std::uint32_t column,
                                   std::uint32_t columns) {
    std::vector<std::uint32_t> positions;
    for (std::uint32_t pair = column / 4; pair < (column + columns) / 4; pair += 2) {
        for (const std::uint32_t row : {2 * band, 2 * band + 1}) {
            positions.insert(positions.end(),
                             {row * c.own_columns() + pair, row * c.own_columns() + pair + 1});
        }
    }
    return positions;
}

void accumulate(Op op, Terms operands, Terms& sums, std::span<const std::uint32_t> positions) {
    for (const std::uint32_t i : positions) {
        operands.push_back(sums[i]);
    }
    const Terms results = sums[0].builder->add_several({.op = op,
                                                        .type = sums[0].type(),
                                                        .in = values_of(operands),
                                                        .count = std::uint32_t(positions.size())});
    for (std::size_t i = 0; i < results.size(); ++i) {
        sums[positions[i]] = results[i];
    }
}

Terms held_words(const Product& product, std::uint32_t band, std::uint32_t k) {
    const auto first = product.a_words.begin() + (band * product.a.layout.columns + k) / 4;
    return {first, first + 4};
}

/// The first row and column of the four subgroups that this is one of.
std::pair<Term, Term> corner_of(const TileLayout& c, Term subgroup) {
    const Places places(*subgroup.builder, c);
    const std::uint32_t own_width = c.columns / c.across;
    return {places.down_of(subgroup) / 4 * 64, places.across_of(subgroup) * own_width};
}

Terms joined(Terms a, const Terms& b) {
    a.insert(a.end(), b.begin(), b.end());
    return a;
}

class SubgroupProduct {
  public:
    explicit SubgroupProduct(const Product& product)
        : product_(product), c_(product.c.layout), code_(*product.staged_b.start.builder),
          places_(code_, c_), a_{product.staged_a, true}, b_{product.staged_b, false},
          bits_(product.a.number.bits), depth_(product.a.layout.columns),
          width_(c_.columns / c_.across) {}

    Terms add_to(Terms sums, std::uint32_t capability) const {
        const Op op = bits_ == 64   ? Op::matrix_f64
                      : bits_ == 32 ? Op::matrix_tf32
                      : bits_ == 8  ? (product_.a.is_signed ? Op::matrix_s8 : Op::matrix_u8)
                      : product_.a.number.kind == Number::Kind::brain ? Op::matrix_bf16
                                                                      : Op::matrix_f16;
        for (std::uint32_t k = 0; k < depth_; k += 256 / bits_) {
            std::vector<Terms> left;
            while (left.size() < c_.own_rows() / 2) {
                left.push_back(left_at(left.size(), k));
            }
            for (std::uint32_t column = 0; const Terms& right : right_at(k)) {
                for (std::uint32_t band = 0; band < left.size(); ++band) {
                    const auto positions = sums_in(c_, band, column, 8);
                    if (op != Op::matrix_f64 || capability >= 90) {
                        accumulate(op, joined(left[band], right), sums, positions);
                        continue;
                    }
                    for (const std::size_t half : {0, 1}) {
                        accumulate(Op::matrix_f64_half, {left[band][half], right[0]}, sums,
                                   std::span(positions).subspan(2 * half, 2));
                    }
                }
                column += 8;
            }
        }
        return sums;
    }

  private:
    /// Of other numbers than of 16 bits: a register for each of the `outers`, and but for float64 a
    /// second.
    Terms registers(const Factor& factor, const std::vector<Place>& outers, std::uint32_t k) const {
        const std::uint32_t steps = bits_ == 8 ? 4 : 1;
        Terms all;
        for (std::uint32_t at = k; at < k + 256 / bits_; at += 4 * steps) {
            if (at >= depth_) {
                all.resize(2 * all.size(), code_.uint(0));
                break;
            }
            for (const Terms& parts :
                 factor.read(outers, 1, {(own_lane(code_) & 3) * steps, at}, steps)) {
                all.push_back(as_word(parts, bits_));
            }
        }
        return all;
    }

    Terms left_at(std::uint32_t band, std::uint32_t k) const {
        return !product_.a_words.empty() ? held_words(product_, band, k)
               : bits_ == 16
                   ? a_.read_tiles({places_.down() * c_.band, band * c_.band * c_.down}, k, 4)
                   : registers(a_, {places_.row(2 * band), places_.row(2 * band + 1)}, k);
    }

    /// For each 8 columns.
    std::vector<Terms> right_at(std::uint32_t k) const {
        const Term first = places_.across() * width_;
        std::vector<Terms> all;
        for (std::uint32_t column = 0; column < width_; column = 8 * all.size()) {
            if (bits_ != 16) {
                all.push_back(registers(b_, {{first + own_lane(code_) / 4, column}}, k));
                continue;
            }
            const Terms words = b_.read_tiles({first, column}, k, column + 8 == width_ ? 2 : 4);
            for (std::size_t i = 0; i < words.size(); i += 2) {
                all.push_back({words[i], words[i + 1]});
            }
        }
        return all;
    }

    const Product& product_;
    const TileLayout& c_;
    Builder& code_;
    Places places_;
    Factor a_, b_;
    std::uint32_t bits_, depth_, width_;
};

/// Adds to the sums in some of a thread's rows and columns, in a loop of so many `steps` along k.
Terms multiply_block(const Product& product, const std::vector<Place>& rows,
                     const std::vector<Place>& columns, Terms sums, std::uint32_t steps) {
    Builder& code = *sums[0].builder;
    const auto widened = [&](const Staged& staged, Term value) {
        return staged.form.is_widened ? value
                                      : staged.form.number.widen(value, product.a.is_signed);
    };
    const auto add_product = [&](Term sum, Term a, Term b) {
        return is_float(sum.type()) ? code.add(Op::fma, sum.type(), {a, b, sum}) : sum + a * b;
    };
    const std::uint32_t at_once = std::min(steps, 4U);
    sums.push_back(code.uint(0));
    sums = code.loop(
        sums,
        [&](Terms next) {
            const Term k = next.back();
            for (std::uint32_t first = 0; first < steps; first += at_once) {
                const auto a = Factor{product.staged_a, true}.read(rows, 1, {k, first}, at_once),
                           b = Factor{product.staged_b, false}.read(columns, product.c.layout.run,
                                                                    {k, first}, at_once);
                for (std::uint32_t step = 0; step < at_once; ++step) {
                    for (std::size_t i = 0; i + 1 < next.size(); ++i) {
                        next[i] =
                            add_product(next[i], widened(product.staged_a, a[i / b.size()][step]),
                                        widened(product.staged_b, b[i % b.size()][step]));
                    }
                }
            }
            next.back() = k + steps;
            next.push_back(less(k + steps, code.uint(product.a.layout.columns)));
            return next;
        },
        true);
    sums.pop_back();
    return sums;
}

} // namespace

std::uint32_t width_in_background(const TileLayout& c) {
    constexpr std::uint32_t widest = 256;
    std::uint32_t width = widest;
    while (width > 0 && c.columns / c.across % width != 0) {
        width -= 16;
    }
    return width;
}

Method choose_method(const Tile& a, const Tile& c, bool a_by_rows, bool b_by_rows,
                     const Extent& group_size, const Environment& environment) {
    /// The registers that a thread needs besides its sums.
    constexpr std::uint32_t fewest_others = 40;
    const std::uint32_t bits = a.number.bits, capability = environment.capability;
    const bool is_half = a.number == Number{Number::Kind::real, 16};
    // Tensor cores would round float32 to 11 digits.
    if (environment.target != Target::cuda || (bits == 32 && !a.is_relaxed) ||
        capability < (is_half ? 75 : 80)) {
        return Method::plain;
    }
    const bool can_read =
        bits == 16 || (bits <= 32 && a_by_rows && !b_by_rows && a.layout.columns * bits % 256 == 0);
    return capability == 90 && can_read && c.layout.down % 4 == 0 &&
                   volume(group_size) % 128 == 0 && width_in_background(c.layout) != 0 &&
                   c.layout.share() + fewest_others <= most_registers(group_size)
               ? Method::in_background
               : Method::in_subgroups;
}

bool can_hold(const Tile& a, const Tile& c, Method method) {
    return method != Method::plain && a.number.bits == 16 && a.layout.across == 1 &&
           a.layout.shares_rows(c.layout);
}

Terms words_of(const TileLayout& a, const Terms& share) {
    Terms words;
    for (std::uint32_t band = 0; band < a.own_rows() / 2; ++band) {
        const auto positions = sums_in(a, band, 0, a.columns);
        for (std::size_t i = 0; i < positions.size(); i += 2) {
            words.push_back(as_word({share[positions[i]], share[positions[i + 1]]}, 16));
        }
    }
    return words;
}

Terms multiply_plainly(const Product& product, Terms sums, const Environment& environment) {
    const TileLayout& c = product.c.layout;
    const Places places(*sums[0].builder, c);
    const bool on_gpu = environment.target == Target::cuda;
    // On cpu a block's sums take half of the processor's vectors, of which AVX2 has only 16.
    const std::uint32_t vectors = environment.vector_bytes == 32 ? 8 : 16;
    const std::uint32_t height =
        on_gpu ? c.own_rows()
               : std::max(1U, vectors * environment.vector_bytes / (4 * width_of(sums[0].type())));
    const std::uint32_t width = on_gpu ? c.own_columns() : 1;
    for (std::uint32_t left = 0; left < c.own_columns(); left += width) {
        for (std::uint32_t top = 0; top < c.own_rows(); top += height) {
            std::vector<Place> rows, columns;
            std::vector<std::uint32_t> positions;
            Terms block;
            while (columns.size() < width) {
                columns.push_back(places.column(left + columns.size()));
            }
            for (std::uint32_t row = top; row < std::min(top + height, c.own_rows()); ++row) {
                rows.push_back(places.row(row));
                for (std::uint32_t column = left; column < left + width; ++column) {
                    block.push_back(sums[positions.emplace_back(row * c.own_columns() + column)]);
                }
            }
            block = multiply_block(product, rows, columns, block, on_gpu ? 16 : 1);
            for (std::size_t i = 0; i < block.size(); ++i) {
                sums[positions[i]] = block[i];
            }
        }
    }
    return sums;
}

Terms multiply_in_subgroups(const Product& product, Terms sums, std::uint32_t capability) {
    return SubgroupProduct(product).add_to(std::move(sums), capability);
}

void anticipate_product(const Product& product, Term subgroup) {
    const auto [top, left] = corner_of(product.c.layout, subgroup);
    if (product.staged_a.start.builder) {
        Factor{product.staged_a, true}.describe(top, 0, 0);
    }
    Factor{product.staged_b, false}.describe(left, 0, 0);
}

Terms start_product(const Product& product, Terms sums, Term subgroup) {
    Builder& code = *subgroup.builder;
    const TileLayout& c = product.c.layout;
    const Factor a{product.staged_a, true}, b{product.staged_b, false};
    const Number number = product.a.number;
    const Op op = number.bits == 32                    ? Op::start_product_tf32
                  : number.kind == Number::Kind::real  ? Op::start_product_f16
                  : number.kind == Number::Kind::brain ? Op::start_product_bf16
                  : product.a.is_signed                ? Op::start_product_s8
                                                       : Op::start_product_u8;
    const bool is_held = !product.a_words.empty();
    const bool is_fresh = std::ranges::all_of(sums, [](Term sum) { return sum.constant() == 0; });
    const std::uint32_t width = width_in_background(c), own_width = c.columns / c.across;
    const auto [top, left] = corner_of(c, subgroup);
    code.add(Op::begin_products, Type::none, {});
    for (std::uint32_t k = 0; k < product.a.layout.columns; k += 256 / number.bits) {
        for (std::uint32_t band = 0; band < c.own_rows() / 2; ++band) {
            for (std::uint32_t column = 0; column < own_width; column += width) {
                const Terms flags{code.boolean(k != 0 || !is_fresh),
                                  code.boolean(!is_held && !a.lies_along_k()),
                                  code.boolean(!b.lies_along_k())};
                accumulate(op,
                           joined(joined(flags, b.describe(left, column, k)),
                                  is_held ? held_words(product, band, k)
                                          : a.describe(top, band * c.band * c.down, k)),
                           sums, sums_in(c, band, column, width));
            }
        }
    }
    code.add(Op::batch_products, Type::none, {});
    return sums;
}

} // namespace kernlet::compiler::flat
