// Which tiles pass through group memory, in what form, and for how long they stay.

#include "compiler/flat/passes/passes.hpp"
#include "compiler/flat/tiles/plan.hpp"

#include <numeric>

namespace kernlet::compiler::flat {
namespace {

class StagingPlanner {
  public:
    StagingPlanner(Plan& plan, const Code& code, const Program& program,
                   const Environment& environment)
        : plan_(plan), code_(code), program_(program), environment_(environment), loops_(code),
          order_(code), on_gpu_(environment.target == Target::cuda), uses_(code.nodes.size()) {}

    void run() {
        for (const Block& block : code_.blocks) {
            for_each_operand(code_, block, [&](Value value) { ++uses_[source_of(value)]; });
            for (const Value value : block.nodes) {
                uses_[source_of(value)] -= code_[value].op == Op::extract;
            }
        }
        find_fresh();
        for_each(Op::tile_product, &StagingPlanner::plan_product);
        for_each(Op::tile_load, &StagingPlanner::plan_load);
        for_each(Op::tile_store, &StagingPlanner::plan_passage);
        for_each(Op::tile_move, &StagingPlanner::plan_passage);
    }

  private:
    void for_each(Op op, void (StagingPlanner::*plan)(Value)) {
        for (const Block& block : code_.blocks) {
            for (const Value value : block.nodes) {
                if (code_[value].op == op) {
                    (this->*plan)(value);
                }
            }
        }
    }

    bool is_fresh_in(BlockId id, Value value) const {
        return fresh_[value] && loops_.innermost[code_[value].block] == loops_.innermost[id];
    }

    void find_fresh() {
        fresh_.resize(code_.nodes.size());
        for (BlockId id = 0; id < code_.blocks.size(); ++id) {
            for (const Value value : code_.blocks[id].nodes) {
                fresh_[value] = code_[value].op == Op::tile_product ||
                                std::ranges::any_of(code_[value].in,
                                                    [&](Value in) { return is_fresh_in(id, in); });
                if (code_[value].op == Op::tile_product) {
                    ++as_left_[code_[value].in[0]];
                }
            }
            for (const Edge& edge : code_.blocks[id].edges) {
                for (std::size_t i = 0;
                     loops_.latch[edge.to] == no_block && i < edge.arguments.size(); ++i) {
                    const Value parameter = code_.blocks[edge.to].parameters[i];
                    fresh_[parameter] =
                        fresh_[parameter] || is_fresh_in(edge.to, edge.arguments[i]);
                }
            }
        }
    }

    /// The assembler of CUDA 13.0 may overwrite the registers of a `wgmma`'s left operand although
    /// a later round still needs them. So only one that is made anew for it stays in registers.
    bool is_used_up(Value product) const {
        return as_left_.at(code_[product].in[0]) == 1 &&
               std::ranges::all_of(share_of(code_, product, 0), [&](Value each) {
                   return is_fresh_in(code_[product].block, each);
               });
    }

    Value source_of(Value value) const {
        return code_[value].op == Op::extract ? code_[value].in[0] : value;
    }
    const Tile& tile_of(Value value, std::size_t i = 0) const {
        return code_.tiles[code_[value].which + i];
    }

    /// Of a load or a store. On cpu the lanes always lie along a row.
    bool lies_by_rows(Value transfer) const {
        const std::vector<Value>& in = code_[transfer].in;
        return !on_gpu_ || code_.is_constant(in[Window::column_stride], 1) ||
               !code_.is_constant(in[Window::row_stride], 1);
    }

    Plan::Room* new_room(const Tile& tile, bool by_rows, std::size_t place) {
        Staging form{tile.layout.rows, tile.layout.columns, tile.number, by_rows};
        form.padding = !on_gpu_                                 ? 64
                       : tile.number.bits == 64                 ? 32
                       : form.length() * form.bytes() % 32 == 0 ? 16
                                                                : 0;
        return &plan_.rooms.emplace_back(Plan::Room{form, place, place});
    }

    /// The load whose results a share is, or 0.
    Value load_of(std::span<const Value> share, const Tile& tile, bool is_widened) const {
        const Value source = source_of(share[0]);
        if (plan_.loads.contains(source) &&
            plan_.loads[source].room->form.is_widened != is_widened) {
            return 0;
        }
        return code_[source].op == Op::tile_load && tile_of(source).layout == tile.layout &&
                       tile_of(source).number == tile.number && are_results(code_, share, source)
                   ? source
                   : 0;
    }

    /// The outermost loop around a block that starts after the block `earlier`.
    BlockId loop_after(BlockId earlier, BlockId block) const {
        BlockId found = no_block;
        for (BlockId loop = loops_.innermost[block]; loop != no_block && loop > earlier;
             loop = loops_.outer[loop]) {
            found = loop;
        }
        return found;
    }

    void plan_product(Value value) {
        const std::array shares{share_of(code_, value, 0), share_of(code_, value, 1)};
        const Tile a = as_multiplied(tile_of(value), tile_of(value, 1)), &c = tile_of(value, 2);
        Plan::Multiplication& product = plan_.products[value];
        std::array<bool, 2> by_rows{
            true, !on_gpu_ || !(a.number.bits == 8 || (a.number.bits == 32 && a.is_relaxed))};
        // A processor converts each number once, rather than in each of its products.
        const auto widens = [&](std::size_t side) {
            const Number own = tile_of(value, side).number;
            return own.is_real() && own.bits == 16 && (!on_gpu_ || a.number.bits == 32);
        };
        for (const std::size_t side : {0, 1}) {
            Plan::Operand& operand = product.operands[side];
            operand.load = load_of(shares[side], tile_of(value, side), widens(side));
            by_rows[side] = operand.load != 0 ? lies_by_rows(operand.load) : by_rows[side];
            BlockId made = 0;
            for (const Value element : shares[side]) {
                made = std::max(made, code_[element].block);
            }
            operand.fixed_in = loop_after(made, code_[value].block);
        }
        product.method =
            choose_method(a, c, by_rows[0], by_rows[1], code_.group_size, environment_);
        for (const std::size_t side : {0, 1}) {
            Plan::Operand& operand = product.operands[side];
            if (side == 0 && operand.load == 0 && can_hold(a, c, product.method) &&
                (product.method != Method::in_background || is_used_up(value))) {
                continue;
            }
            const bool is_fixed = operand.fixed_in != no_block;
            if (operand.load == 0) {
                operand.room =
                    new_room(tile_of(value, side), by_rows[side],
                             is_fixed ? order_.ends[operand.fixed_in - 1] : order_.nodes[value]);
            } else {
                uses_[operand.load] -= shares[side].size();
                Plan::Room*& room = plan_.loads[operand.load].room;
                operand.room = room = room ? room
                                           : new_room(tile_of(operand.load), by_rows[side],
                                                      order_.nodes[operand.load]);
            }
            operand.room->last =
                std::max(operand.room->last, is_fixed ? order_.ends[loops_.latch[operand.fixed_in]]
                                                      : order_.nodes[value]);
            operand.room->form.is_widened = widens(side);
            shape_for(operand.room->form, product.method, side == 1 ? &c.layout : nullptr);
        }
    }

    /// `sums` is given for the right operand.
    void shape_for(Staging& form, Method method, const TileLayout* sums) const {
        if (method == Method::in_background ||
            (method == Method::in_subgroups && form.bytes() == 2)) {
            form.padding = 0;
            form.span = std::gcd(form.span != 0 ? form.span : 128, form.length() * form.bytes());
        }
        // One instruction takes whole panels.
        if (method == Method::in_background && sums && form.by_rows) {
            form.span = std::gcd(form.span, width_in_background(*sums) * form.bytes());
        }
    }

    /// A pair of narrower numbers, which is what a thread has in a row, is too little to move well.
    bool is_staged(const Tile& tile) const { return !on_gpu_ || tile.number.bits < 32; }

    void plan_load(Value value) {
        Plan::Load& load = plan_.loads[value];
        load.is_read = uses_[value] != 0;
        if (!load.room && is_staged(tile_of(value))) {
            load.room = new_room(tile_of(value), lies_by_rows(value), order_.nodes[value]);
        }
        // A small block may come in the launch itself, which no such copy can read.
        const Region& region = code_.region_of(code_[value]);
        load.in_background = load.room && !load.room->form.is_widened && on_gpu_ &&
                             environment_.capability >= 80 && region.kind == Region::Kind::buffer &&
                             !code_[value].access.is_volatile &&
                             !may_lie_in_launch(program_.bindings[region.binding]);
    }

    void plan_passage(Value value) {
        const bool stores = code_[value].op == Op::tile_store;
        if (!stores || is_staged(tile_of(value))) {
            plan_.passages[value] =
                new_room(tile_of(value), !stores || lies_by_rows(value), order_.nodes[value]);
        }
    }

    Plan& plan_;
    const Code& code_;
    const Program& program_;
    const Environment& environment_;
    const Loops loops_;
    const Order order_;
    const bool on_gpu_;
    /// For each node, the uses of its results that no staged operand accounts for.
    std::vector<std::size_t> uses_;
    /// For each value, whether it comes from a product in the same round of the same loop.
    std::vector<bool> fresh_;
    /// How many products' left operands start with a value.
    std::map<Value, std::size_t> as_left_;
};

} // namespace

Order::Order(const Code& code) : nodes(code.nodes.size()) {
    for (std::size_t place = 0; const Block& block : code.blocks) {
        for (const Value value : block.nodes) {
            nodes[value] = ++place;
        }
        ends.push_back(++place);
    }
}

std::span<const Value> share_of(const Code& code, Value product, std::size_t side) {
    const auto size = [&](std::size_t i) {
        return code.tiles[code[product].which + i].layout.share();
    };
    return std::span(code[product].in)
        .subspan((side > 0 ? size(0) : 0) + (side > 1 ? size(1) : 0), size(side));
}

bool are_results(const Code& code, std::span<const Value> values, Value node) {
    std::uint32_t next = 0;
    return values.size() == code[node].count && std::ranges::all_of(values, [&](Value value) {
               return value == node || (code[value].op == Op::extract &&
                                        code[value].in[0] == node && code[value].which == next++);
           });
}

void plan_staging(Plan& plan, const Code& code, const Program& program,
                  const Environment& environment) {
    StagingPlanner(plan, code, program, environment).run();
}

} // namespace kernlet::compiler::flat
