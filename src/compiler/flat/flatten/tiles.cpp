// Functions of each element of a tile, its conversions and its reductions. A tile is the scalars of
// the thread's share here, so all else treats it as it does a vector.

#include "compiler/flat/flatten/flattener.hpp"
#include "compiler/flat/tiles/places.hpp"

namespace kernlet::compiler::flat {
namespace {

Terms move_tile(Flattener& self, const Tile& from, const Terms& share, const Tile& to,
                const Picking& picking = {}) {
    Builder& code = self.code;
    Terms operands{code.uint(picking.turns), code.uint(picking.step), code.uint(picking.row),
                   code.uint(picking.column)};
    operands.insert(operands.end(), share.begin(), share.end());
    return code.add_several({.op = Op::tile_move,
                             .type = from.number.stored(),
                             .in = values_of(operands),
                             .which = self.list_tiles({from, to}),
                             .count = to.layout.share()});
}

Terms map_elements(Flattener& self, const Instruction& each) {
    std::vector<Id> given{each[0]};
    given.insert(given.end(), each.operands.begin() + 2, each.operands.end());
    const auto is_tile = [&](Id id) {
        return self.module.tile_layouts.contains(self.module.type_of(id));
    };
    std::vector<Terms> shares;
    for (const Id id : given) {
        if (is_tile(id)) {
            shares.push_back(self.scalars(id));
        }
    }
    return self.for_each_element(
        self.tile_of(each.type), shares, [&](Term row, Term column, const Terms& elements) {
            std::vector<Item> arguments{Terms{row}, Terms{column}};
            for (auto next = elements.begin(); const Id id : given) {
                arguments.push_back(is_tile(id) ? Terms{*next++} : self.item(id));
            }
            return self.call(each[1], arguments);
        });
}

/// Reduces within each thread, then among lanes, and last through group memory if it has to.
class Reducer {
  public:
    Reducer(Flattener& self, const Instruction& each)
        : self_(self), code_(self.code), function_(each[2]), mask_(each[1]),
          from_(self.tile_of(self.module.type_of(each[0]))), to_(self.tile_of(each.type)),
          keeps_rows_(!(mask_ & spv::CooperativeMatrixReduceColumnMask)),
          keeps_columns_(!(mask_ & spv::CooperativeMatrixReduceRowMask)) {}

    Terms reduce(const Terms& share) {
        if (mask_ & spv::CooperativeMatrixReduce2x2Mask) {
            return in_squares(share);
        }
        const TileLayout &from = from_.layout, &to = to_.layout;
        Terms totals = in_subgroup(share);
        if (parts() > 1 || (keeps_rows_ && !from.shares_rows(to)) || keeps_columns_) {
            totals = in_group(totals);
        }
        Terms result;
        for (std::uint32_t i = 0; i < to.share(); ++i) {
            result.push_back(totals[total_of(to, i)]);
        }
        return result;
    }

  private:
    Term combine(Term a, Term b) { return self_.call(function_, {Terms{a}, Terms{b}}).at(0); }

    std::uint32_t total_of(const TileLayout& layout, std::uint32_t element) const {
        return keeps_rows_      ? element / layout.own_columns()
               : keeps_columns_ ? element % layout.own_columns()
                                : 0;
    }
    Place place_of(const TileLayout& layout, std::uint32_t total) const {
        const Places places(code_, layout);
        return keeps_rows_      ? places.row(total)
               : keeps_columns_ ? places.column(total)
                                : Place{code_.uint(0)};
    }
    /// The subgroups that have something to add to one total.
    std::uint32_t parts() const {
        return (keeps_rows_ ? 1 : from_.layout.down) * (keeps_columns_ ? 1 : from_.layout.across);
    }

    /// As a tree, whose steps can overlap.
    Term combine_all(std::span<const Term> values) {
        if (values.size() == 1) {
            return values[0];
        }
        const Term first = combine_all(values.first(values.size() / 2));
        return combine(first, combine_all(values.subspan(values.size() / 2)));
    }

    Terms in_squares(const Terms& share) {
        Terms result = move_tile(self_, from_, share, to_, {.step = 2});
        for (std::uint32_t corner = 1; corner < 4; ++corner) {
            const Terms more = move_tile(self_, from_, share, to_, {0, 2, corner % 2, corner / 2});
            for (std::size_t i = 0; i < result.size(); ++i) {
                result[i] = combine(result[i], more[i]);
            }
        }
        return result;
    }

    Terms in_subgroup(const Terms& share) {
        const TileLayout& layout = from_.layout;
        std::vector<Terms> lines(total_of(layout, layout.share() - 1) + 1);
        for (std::uint32_t i = 0; i < share.size(); ++i) {
            lines[total_of(layout, i)].push_back(share[i]);
        }
        Terms totals;
        for (const Terms& line : lines) {
            Term total = combine_all(line);
            for (std::uint32_t distance = keeps_columns_ ? layout.lanes_across : 1;
                 distance < (keeps_rows_ ? layout.lanes_across : subgroup_size); distance *= 2) {
                total = combine(total, self_.target == Target::cuda
                                           ? apply(Op::shuffle_xor, total, code_.uint(distance))
                                           : apply(Op::shuffle, total, own_lane(code_) ^ distance));
            }
            totals.push_back(total);
        }
        return totals;
    }

    Terms in_group(const Terms& own) {
        const TileLayout& layout = from_.layout;
        const Places places(code_, layout);
        const std::uint32_t bytes = from_.number.bytes();
        const std::uint32_t lines = keeps_rows_ ? layout.rows : keeps_columns_ ? layout.columns : 1;
        auto& regions = code_.code.regions;
        const std::uint32_t region =
            std::ranges::find_if(regions, &Region::is_staging) - regions.begin();
        if (region == regions.size()) {
            regions.push_back({.kind = Region::Kind::group, .is_staging = true});
        }
        regions[region].size =
            std::max<std::uint64_t>(regions[region].size, lines * parts() * bytes);
        const auto at = [&](Place line, Term part) {
            return Pointer{.region = region,
                           .offset = std::uint64_t{line.more} * bytes,
                           .stride = bytes,
                           .index = part * lines + line.own,
                           .inner = code_.uint(0),
                           .alignment = bytes};
        };
        const Term part = keeps_rows_      ? places.across()
                          : keeps_columns_ ? places.down()
                                           : places.across() * layout.down + places.down();
        const Term lane = own_lane(code_), always = code_.boolean(true);
        const Term writes =
            places.is_owner() & is_zero(keeps_rows_      ? modulo(lane, layout.lanes_across)
                                        : keeps_columns_ ? lane / layout.lanes_across
                                                         : lane);
        code_.barrier(true);
        when(writes, [&] {
            for (std::uint32_t i = 0; i < own.size(); ++i) {
                self_.access(Op::store, at(place_of(layout, i), part), always, from_.number, 1,
                             {own[i]});
            }
        });
        code_.barrier(true);
        Terms totals;
        while (totals.size() <= total_of(to_.layout, to_.layout.share() - 1)) {
            Terms found;
            while (found.size() < parts()) {
                found.push_back(self_.access(
                    Op::load, at(place_of(to_.layout, totals.size()), code_.uint(found.size())),
                    always, from_.number, 1)[0]);
            }
            totals.push_back(combine_all(found));
        }
        return totals;
    }

    Flattener& self_;
    Builder& code_;
    Id function_;
    std::uint32_t mask_;
    Tile from_, to_;
    bool keeps_rows_, keeps_columns_;
};

} // namespace

std::uint32_t Flattener::list_tiles(std::initializer_list<Tile> tiles) {
    code.code.tiles.insert(code.code.tiles.end(), tiles);
    return code.code.tiles.size() - tiles.size();
}

Terms Flattener::for_each_element(const Tile& tile, const std::vector<Terms>& shares,
                                  const std::function<Terms(Term, Term, const Terms&)>& body,
                                  bool stays_rolled) {
    const TileLayout& layout = tile.layout;
    const Places places(code, layout);
    const Term always = code.boolean(true);
    const std::uint32_t bytes = tile.number.bytes(), first = code.code.regions.size();
    // The last array takes the results.
    code.code.regions.resize(first + shares.size() + 1, {.size = layout.share() * bytes});
    const auto element = [&](std::size_t array, Term i, const Terms& stored = {}) {
        const Pointer at{.region = std::uint32_t(first + array),
                         .stride = bytes,
                         .index = i,
                         .inner = code.uint(0),
                         .alignment = bytes};
        return access(stored.empty() ? Op::load : Op::store, at, always, tile.number, 1, stored)[0];
    };
    for (std::size_t array = 0; array < shares.size(); ++array) {
        for (std::uint32_t i = 0; i < layout.share(); ++i) {
            element(array, code.uint(i), {shares[array][i]});
        }
    }
    bool gives = false;
    when(places.is_owner(), [&] {
        code.repeat(
            layout.share(),
            [&](Term i) {
                Terms elements;
                while (elements.size() < shares.size()) {
                    elements.push_back(element(elements.size(), i));
                }
                const Terms result = body(places.row(i / layout.own_columns()),
                                          places.column(modulo(i, layout.own_columns())), elements);
                if ((gives = !result.empty())) {
                    element(shares.size(), i, result);
                }
            },
            stays_rolled);
    });
    Terms results;
    while (gives && results.size() < layout.share()) {
        results.push_back(element(shares.size(), code.uint(results.size())));
    }
    return gives && places.has_spares() ? move_tile(*this, tile, results, tile) : results;
}

bool flatten_tile(Flattener& self, const Instruction& each) {
    switch (each.op) {
    // A tile's layout is the same for every use.
    case spv::OpCooperativeMatrixConvertNV: self.define(each, self.item(each[0])); break;
    case spv::OpCooperativeMatrixTransposeNV: {
        const Tile from = self.tile_of(self.module.type_of(each[0])), to = self.tile_of(each.type);
        if (from.number != to.number) {
            throw self.module.error("a tile cannot change its type of number as it is transposed. "
                                    "Convert it first.");
        }
        self.define(each, move_tile(self, from, self.scalars(each[0]), to, {.turns = 1}));
        break;
    }
    case spv::OpCooperativeMatrixPerElementOpNV: self.define(each, map_elements(self, each)); break;
    case spv::OpCooperativeMatrixReduceNV:
        self.define(each, Reducer(self, each).reduce(self.scalars(each[0])));
        break;
    default: return false;
    }
    return true;
}

} // namespace kernlet::compiler::flat
