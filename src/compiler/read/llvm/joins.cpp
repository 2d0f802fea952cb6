// Where ways meet, what differs between them passes through variables.

#include <algorithm>
#include <numeric>

#include "compiler/read/llvm/importer.hpp"

namespace kernlet::compiler::llvm {
namespace {

/// What the pointers of several ways share. `choose` makes one integer of one from each way, which
/// it has computed on that way.
template <class Choose>
Pointer join_pointers(Importer& self, std::vector<const Pointer*> pointers, Choose choose) {
    // A way that has none can take any.
    const Pointer& first = **std::ranges::find_if(pointers, std::identity());
    Pointer result = first;
    const auto others = [&](auto visit) {
        for (const Pointer* each : pointers) {
            each ? visit(*each) : void();
        }
    };
    bool is_one_region = first.which == 0;
    others([&](const Pointer& each) {
        is_one_region &= each.which == 0 && each.region == first.region;
        result.candidates.merge(each.regions());
        std::erase_if(result.offset.terms, [&](const auto& term) {
            return std::ranges::count(each.offset.terms, term) == 0;
        });
        result.extent =
            each.subscripts == first.subscripts ? std::min(result.extent, each.extent) : 0;
    });
    if (std::ranges::count(pointers, nullptr) != 0) {
        result.offset.terms.clear();
        result.extent = 0;
    }
    std::vector<Sum> rests(pointers.size());
    std::uint64_t unit = 0;
    for (std::size_t i = 0; i < pointers.size(); ++i) {
        if (pointers[i]) {
            rests[i] = pointers[i]->offset;
            rests[i].add(result.offset, -1);
            unit = std::gcd(std::gcd(unit, rests[i].unit()), rests[i].constant);
        }
    }
    if (unit != 0) {
        result.offset.add(choose([&](std::size_t i) { return self.total(rests[i], unit); }), unit);
    }
    if (is_one_region) {
        result.candidates.clear();
    } else {
        result.which = choose([&](std::size_t i) {
            return pointers[i] ? self.region_number(*pointers[i]) : self.draft.uint(0);
        });
    }
    if (unit != 0 || result.extent == 0) {
        result.extent = 0;
        result.subscripts.clear();
    }
    return result;
}

class Joiner {
  public:
    Joiner(Importer& self, std::vector<Edge>& edges)
        : self_(self), draft_(self.draft), edges_(edges) {
        std::vector<Draft::Way> ways;
        std::ranges::transform(edges, std::back_inserter(ways), &Edge::way);
        draft_.open(ways);
    }

    std::shared_ptr<Object> object(std::uint32_t position) {
        const auto& first = edges_[0].state[position];
        if (std::ranges::all_of(edges_,
                                [&](const Edge& each) { return each.state[position] == first; })) {
            return first;
        }
        if (std::ranges::any_of(edges_, [&](const Edge& each) {
                return each.state[position] && each.state[position]->is_in_memory;
            })) {
            for (Edge& edge : edges_) {
                const Draft::Detour detour(draft_, edge.way.block);
                self_.spill(edge.state, position);
            }
            return edges_[0].state[position];
        }
        return std::make_shared<Object>(Object{false, cells([&](const Edge& each) -> const Cells& {
                                                   return each.state[position]
                                                              ? each.state[position]->cells
                                                              : no_cells_;
                                               })});
    }

    template <class Of> Cells cells(Of of) {
        std::vector<std::uint64_t> cuts;
        for (const Edge& edge : edges_) {
            for (const Cell& cell : of(edge)) {
                cuts.insert(cuts.end(), {cell.offset, cell.end()});
            }
        }
        std::ranges::sort(cuts);
        cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
        Cells joined;
        for (std::size_t i = 0; i + 1 < cuts.size(); ++i) {
            Cell cell{cuts[i], std::uint32_t(cuts[i + 1] - cuts[i])};
            // On each way, the cell that holds this piece.
            std::vector<const Cell*> found;
            for (const Edge& edge : edges_) {
                const auto each = std::ranges::upper_bound(of(edge), cell.offset, {}, &Cell::end);
                found.push_back(each != of(edge).end() && each->offset <= cell.offset ? &*each
                                                                                      : nullptr);
                if (found.back() && each->size == cell.size) {
                    cell.kind = std::max(cell.kind, each->kind);
                }
            }
            if (std::ranges::any_of(found, std::identity())) {
                cell.value = value(cell, found);
                joined.push_back(std::move(cell));
            }
        }
        return joined;
    }

  private:
    Value value(const Cell& piece, const std::vector<const Cell*>& found) {
        if (std::ranges::all_of(found,
                                [&](const Cell* each) { return each && *each == *found[0]; })) {
            return self_.read({*found[0]}, piece.offset, piece.size, piece.kind);
        }
        const auto on_way = [&](std::size_t i) {
            const Draft::Detour detour(draft_, edges_[i].way.block);
            return self_.read(found[i] ? Cells{*found[i]} : Cells(), piece.offset, piece.size,
                              piece.kind);
        };
        if (piece.kind != Kind::pointer) {
            return number([&](std::size_t i) { return on_way(i).id; });
        }
        std::vector<Value> values;
        std::vector<const Pointer*> pointers;
        for (std::size_t i = 0; i < found.size(); ++i) {
            pointers.push_back(found[i] ? values.emplace_back(on_way(i)).pointer.get() : nullptr);
        }
        return join_pointers(self_, pointers, [&](auto make) { return number(make); });
    }

    Id number(const std::function<Id(std::size_t way)>& make) {
        std::vector<Id> values;
        for (std::size_t i = 0; i < edges_.size(); ++i) {
            const Draft::Detour detour(draft_, edges_[i].way.block);
            values.push_back(make(i));
        }
        if (std::ranges::count(values, values[0]) == std::ssize(values)) {
            return values[0];
        }
        // A bool that is kept as a byte stays a bool.
        if (std::ranges::all_of(values, [&](Id each) { return is_flag(each); })) {
            const Id is_zero = number([&](std::size_t i) {
                return draft_.compare(spv::OpIEqual, values[i], draft_.uint(0));
            });
            return draft_.select(draft_.negated(is_zero), draft_.uint(1), draft_.uint(0));
        }
        Facts facts = draft_[values[0]];
        if (const Id condition = draft_.blocks[draft_.blocks.back().dominator].condition) {
            facts.depends |= draft_[condition].depends;
        }
        const Id variable = draft_.new_variable(facts.type);
        for (std::size_t i = 0; i < edges_.size(); ++i) {
            const Facts& each = draft_[values[i]];
            facts.range = {std::min(facts.range.low, each.range.low),
                           std::max(facts.range.high, each.range.high)};
            facts.zeros = std::min(facts.zeros, each.zeros);
            facts.depends |= each.depends;
            const Draft::Detour detour(draft_, edges_[i].way.block);
            draft_.add(spv::OpStore, 0, {variable, values[i]});
        }
        return draft_.recall(variable, facts);
    }

    bool is_flag(Id value) {
        const Facts& facts = draft_[value];
        return facts.type == draft_.word &&
               (draft_.known(value).value_or(2) < 2 ||
                (facts.op == spv::OpSelect && draft_.known(facts.operands[1]) == 1 &&
                 draft_.known(facts.operands[2]) == 0));
    }

    Importer& self_;
    Draft& draft_;
    std::vector<Edge>& edges_;
    const Cells no_cells_;
};

} // namespace

Id Importer::region_number(const Pointer& pointer) {
    return pointer.which != 0 ? pointer.which
                              : draft.uint(regions[pointer.region].is_null ? 0 : pointer.region);
}

Pointer Importer::choose(Id condition, const Pointer& first, const Pointer& second) {
    return join_pointers(*this, {&first, &second}, [&](auto make) {
        const Id if_true = make(0);
        return draft.select(condition, if_true, make(1));
    });
}

Cells Importer::join(std::vector<Edge> edges) {
    if (edges.size() == 1) {
        const Draft::Way way = edges[0].way;
        const Draft::Block& from = draft.blocks[way.block];
        const bool goes_on = way.block + 1 == draft.blocks.size() && way.block >= first_unsealed &&
                             from.condition == 0 && from.call == draft.call;
        goes_on ? void(draft.current = way.block) : draft.open(std::array{way});
        state = std::move(edges[0].state);
        return std::move(edges[0].passed);
    }
    Joiner joiner(*this, edges);
    State joined(edges[0].state.size());
    for (std::uint32_t position = 0; position < joined.size(); ++position) {
        joined[position] = joiner.object(position);
    }
    state = std::move(joined);
    return joiner.cells([](const Edge& each) -> const Cells& { return each.passed; });
}

} // namespace kernlet::compiler::llvm
