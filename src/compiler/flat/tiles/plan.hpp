#pragma once

#include "compiler/flat/tiles/products.hpp"

#include <deque>
#include <map>

namespace kernlet::compiler::flat {

/// What `lower_tiles` decides before it writes anything.
struct Plan {
    /// Group memory for one tile. Those that are not needed at the same time share their bytes.
    struct Room {
        Staging form;
        /// Where it is first written and last read, among all nodes in their order.
        std::size_t first = 0, last = 0;
        /// Whether it holds one tile for each of the `stages`.
        bool is_ring = false;
        std::uint32_t offset = 0;
    };

    struct Load {
        /// Null where each thread loads its share itself.
        Room* room = nullptr;
        /// Whether something other than a product needs its share.
        bool is_read = false;
        bool in_background = false;
    };

    struct Operand {
        /// Null where the threads hold it.
        Room* room = nullptr;
        /// The `tile_load` that fills that room, or 0 if the threads do.
        Value load = 0;
        /// The outermost loop in which it stays the same, or `no_block`.
        BlockId fixed_in = no_block;
    };

    struct Multiplication {
        Method method = Method::plain;
        std::array<Operand, 2> operands;
    };

    /// A loop whose loads run some rounds ahead, or whose products last into the next round.
    struct Pipeline {
        std::vector<Value> loads;
        /// For each value, whether it can be computed for a later round.
        std::vector<bool> can_foresee;
        /// And whether such a one may differ between rounds.
        std::vector<bool> moves{};
        /// The products that are alone in touching the sums which the loop carries. If there are
        /// any, the loop has no other.
        std::vector<Value> chains;
        /// In a loop without those, the product after whose start the loads are started, or 0.
        Value fetch_after = 0;
    };

    std::deque<Room> rooms;
    std::map<Value, Load> loads;
    std::map<Value, Multiplication> products;
    /// Of each `tile_move`, and each `tile_store` that is staged.
    std::map<Value, Room*> passages;
    /// By header.
    std::map<BlockId, Pipeline> pipelines;

    std::uint32_t stages = 1;
    /// The bytes of all rooms, and as Outline::registers.
    std::uint32_t size = 0, registers = 0;
};

/// Among a `tile_product`'s operands, the share of a, b or c.
std::span<const Value> share_of(const Code& code, Value product, std::size_t side);
/// Whether these are the results of that node, in their order.
bool are_results(const Code& code, std::span<const Value> values, Value node);

/// These three fill in a plan, in this order.
void plan_staging(Plan& plan, const Code& code, const Program& program,
                  const Environment& environment);
void plan_pipelines(Plan& plan, const Code& code, const Program& program);
void plan_memory(Plan& plan, const Code& code, const Environment& environment,
                 const std::string& file);

/// The place of each node as Room counts them, and of the end of each block.
struct Order {
    explicit Order(const Code& code);

    std::vector<std::size_t> nodes, ends;
};

} // namespace kernlet::compiler::flat
