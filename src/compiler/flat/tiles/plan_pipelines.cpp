// Which loops can fetch their tiles ahead, and let their products last into the next round.

#include "compiler/flat/tiles/plan.hpp"

namespace kernlet::compiler::flat {
namespace {

class LoopPlanner {
  public:
    LoopPlanner(Plan& plan, const Code& code, const Loops& loops, BlockId header, Language language)
        : plan_(plan), code_(code), loops_(loops), header_(header), latch_(loops.latch[header]),
          back_(*std::ranges::find(code.blocks[latch_].edges, header, &Edge::to)),
          language_(language) {
        for (BlockId id = header; id <= latch_; ++id) {
            may_change_ |= code.blocks[id].barrier && !code.blocks[id].is_unseen;
            for (const Value value : code.blocks[id].nodes) {
                const Node& node = code[value];
                may_change_ |=
                    has_effect(node) &&
                    (!has_address(node.op) || code.region_of(node).kind == Region::Kind::buffer);
                if (is_tile_operation(node.op)) {
                    operations_.push_back(value);
                }
            }
        }
    }

    void run(const Order& order) {
        const auto is_own = [&](Value value) {
            return loops_.innermost[code_[value].block] == header_;
        };
        if (operations_.empty() || !std::ranges::all_of(operations_, is_own)) {
            return;
        }
        Plan::Pipeline pipeline{.can_foresee = foresee(), .moves = find_moving()};
        std::vector<Value> products;
        for (const Value value : operations_) {
            if (code_[value].op == Op::tile_product) {
                products.push_back(value);
            } else if (code_[value].op == Op::tile_load && can_run_ahead(value, pipeline, order)) {
                pipeline.loads.push_back(value);
                Plan::Room& room = *plan_.loads.at(value).room;
                room = {room.form, order.ends[header_ - 1], order.ends[latch_], true};
            }
        }
        if (std::ranges::all_of(products, [&](Value value) { return is_chain(value); })) {
            pipeline.chains = products;
        } else if (code_.dominates(code_[products[0]].block, latch_) &&
                   plan_.products.at(products[0]).method == Method::in_background) {
            pipeline.fetch_after = products[0];
        }
        if (!pipeline.loads.empty() || !pipeline.chains.empty()) {
            plan_.pipelines[header_] = std::move(pipeline);
        }
    }

  private:
    /// Whether it finds the same, however much earlier in the loop it runs.
    bool is_steady(const Node& load) const {
        const Region& region = code_.region_of(load);
        return !region.writable ||
               (region.kind == Region::Kind::buffer && !may_change_ && !load.access.is_volatile);
    }

    std::vector<bool> foresee() const {
        std::vector<bool> can(code_.nodes.size());
        for (Value value = 1; value < can.size(); ++value) {
            const Node& node = code_[value];
            can[value] =
                node.block < header_ || (node.op == Op::parameter && node.block == header_);
        }
        const auto can_compute = [&](const Node& node) {
            // MSL leaves out the guards that a loop's own test makes needless.
            const bool loads = node.op == Op::load && is_steady(node) &&
                               (language_ != Language::msl || code_.has_fixed_address(node));
            return (loads || is_pure(node.op)) &&
                   std::ranges::all_of(node.in, [&](Value in) { return bool(can[in]); });
        };
        for (bool changed = true; std::exchange(changed, false);) {
            for (BlockId id = header_; id <= latch_; ++id) {
                for (const Value value : code_.blocks[id].nodes) {
                    can[value] = can_compute(code_[value]);
                }
            }
            for (std::size_t i = 0; const Value parameter : code_.blocks[header_].parameters) {
                if (!can[back_.arguments[i++]] && can[parameter]) {
                    can[parameter] = false;
                    changed = true;
                }
            }
        }
        return can;
    }

    std::vector<bool> find_moving() const {
        std::vector<bool> moves(code_.nodes.size());
        for (Value value = 1; value < moves.size(); ++value) {
            const Node& node = code_[value];
            moves[value] = node.block >= header_ &&
                           (node.op == Op::parameter || std::ranges::any_of(node.in, [&](Value in) {
                                return bool(moves[in]);
                            }));
        }
        return moves;
    }

    bool can_run_ahead(Value value, const Plan::Pipeline& pipeline, const Order& order) const {
        const Plan::Load& load = plan_.loads.at(value);
        return load.in_background && load.room->last <= order.ends[latch_] &&
               is_steady(code_[value]) && std::ranges::all_of(code_[value].in, [&](Value in) {
                   return bool(pipeline.can_foresee[in]);
               });
    }

    bool is_chain(Value value) const {
        const Plan::Multiplication& product = plan_.products.at(value);
        // Registers of a could not be written again while the product lasts.
        if (product.method != Method::in_background || !product.operands[0].room) {
            return false;
        }
        const std::vector<Value>& parameters = code_.blocks[header_].parameters;
        std::vector<Value> passed;
        std::set<Value> before;
        for (const Value sum : share_of(code_, value, 2)) {
            const auto parameter = std::ranges::find(parameters, sum);
            if (parameter == parameters.end()) {
                return false;
            }
            passed.push_back(back_.arguments[parameter - parameters.begin()]);
            before.insert(sum);
        }
        return are_results(code_, passed, value) &&
               is_alone(value, before, {passed.begin(), passed.end()});
    }

    /// Whether the loop leaves the sums before and after a product to that, and nothing needs those
    /// before it once it has overwritten them.
    bool is_alone(Value product, const std::set<Value>& before,
                  const std::set<Value>& after) const {
        std::size_t inside = 0;
        bool leaves_late = false, is_needed_later = false;
        for (BlockId id = header_; id < code_.blocks.size(); ++id) {
            const Block& block = code_.blocks[id];
            for_each_operand(code_, block, [&](Value used) {
                inside += id <= latch_ && (before.contains(used) || after.contains(used));
                is_needed_later |= id > latch_ && before.contains(used);
            });
            for (const Edge& edge : block.edges) {
                if (id > latch_ || edge.to <= latch_) {
                    continue;
                }
                const bool is_late = id >= code_[product].block;
                leaves_late |= is_late;
                inside -= std::ranges::count_if(edge.arguments, [&](Value used) {
                    return (is_late ? after : before).contains(used);
                });
            }
        }
        return inside == 2 * after.size() && before.size() == after.size() &&
               !(leaves_late && is_needed_later);
    }

    Plan& plan_;
    const Code& code_;
    const Loops& loops_;
    const BlockId header_, latch_;
    const Edge& back_;
    const Language language_;
    std::vector<Value> operations_;
    /// Whether a buffer may change, as far as the group can tell, while the loop runs.
    bool may_change_ = false;
};

} // namespace

void plan_pipelines(Plan& plan, const Code& code, const Program& program) {
    const Loops loops(code);
    const Order order(code);
    for (BlockId header = 0; header < code.blocks.size(); ++header) {
        if (loops.latch[header] != no_block) {
            LoopPlanner(plan, code, loops, header, program.language).run(order);
        }
    }
}

} // namespace kernlet::compiler::flat
