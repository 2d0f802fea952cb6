// Where each room lies, how deep the rings are, and how many groups share a multiprocessor.

#include "compiler/flat/passes/cuda/passes.hpp"
#include "compiler/flat/tiles/plan.hpp"
#include "core/round_up.hpp"

#include <kernlet/error.hpp>

#include <fmt/format.h>

namespace kernlet::compiler::flat {
namespace {

constexpr std::uint32_t most_stages = 4, most_groups = 4;
/// What CUDA keeps of a multiprocessor's memory for each group.
constexpr std::uint64_t kept_for_group = 1024;
/// The registers that a thread needs besides those of its tiles.
constexpr std::uint32_t other_registers = 40;

/// Gives each room the lowest offset that is free while it is needed, and then the size of all.
std::uint32_t place_rooms(std::deque<Plan::Room>& rooms, std::uint32_t stages) {
    const auto end_of = [&](const Plan::Room& room) {
        return room.offset + room.form.size() * (room.is_ring ? stages : 1);
    };
    std::vector<Plan::Room*> sorted;
    sorted.reserve(rooms.size());
    for (Plan::Room& room : rooms) {
        sorted.push_back(&room);
    }
    std::ranges::stable_sort(sorted, {}, &Plan::Room::first);
    std::uint32_t size = 0;
    std::map<std::uint32_t, const Plan::Room*> taken;
    for (Plan::Room* room : sorted) {
        std::erase_if(taken, [&](const auto& each) { return each.second->last < room->first; });
        room->offset = 0;
        for (const auto& [offset, other] : taken) {
            if (end_of(*room) <= offset) {
                break;
            }
            room->offset = end_of(*other);
        }
        taken[room->offset] = room;
        size = std::max(size, end_of(*room));
    }
    return size;
}

std::uint64_t other_group_memory(const Code& code) {
    std::uint64_t size = 0;
    for (const std::uint32_t id : find_used_regions(code)) {
        if (const Region& region = code.regions[id]; region.kind == Region::Kind::group) {
            size = round_up(size, region.is_staging ? staging_alignment : 16) + region.size;
        }
    }
    return round_up(size, staging_alignment);
}

/// Those of the sums, and of the operands that threads hold, in the loop that has the most.
std::uint32_t tile_registers(const Plan& plan, const Code& code) {
    const Loops loops(code);
    std::map<BlockId, std::uint32_t> words;
    std::uint32_t most = 0;
    for (const auto& [value, product] : plan.products) {
        const Node& node = code[value];
        const std::uint32_t sums = node.count * width_of(node.type) / 32;
        std::uint32_t& total = words[loops.innermost[node.block]];
        total +=
            sums + (product.method == Method::in_background ? 0 : std::min(sums / 2 + 16, 64U));
        total += product.operands[0].room ? 0 : code.tiles[node.which].layout.share() / 2;
        most = std::max(most, total);
    }
    return most;
}

[[noreturn]] void refuse(const Plan& plan, std::uint64_t others, const Environment& environment,
                         const std::string& file) {
    std::deque<Plan::Room> rooms = plan.rooms;
    const auto largest = std::ranges::max_element(
        rooms, {}, [](const Plan::Room& each) { return each.form.size(); });
    const Staging was = largest->form;
    const std::uint64_t limit = environment.limits.max_group_memory,
                        needed = others + place_rooms(rooms, 1);
    std::string advice = "Keep less in the group's own variables.";
    for (std::uint32_t side = std::bit_floor(std::max(was.rows, was.columns)); side >= 16;
         side /= 2) {
        for (Plan::Room& room : rooms) {
            room.form.rows = std::min(room.form.rows, side);
            room.form.columns = std::min(room.form.columns, side);
        }
        if (others + place_rooms(rooms, 1) <= limit) {
            advice = fmt::format("One of {}x{} fits, if no other has a side above {}.",
                                 largest->form.rows, largest->form.columns, side);
            break;
        }
    }
    throw CompileError(
        fmt::format("{}: a tile of {}x{} is too large: the group would need {} bytes "
                    "of memory, but {} has {}. {}",
                    file, was.rows, was.columns, needed, environment.device, limit, advice));
}

} // namespace

void plan_memory(Plan& plan, const Code& code, const Environment& environment,
                 const std::string& file) {
    if (environment.target != Target::cuda || plan.rooms.empty()) {
        plan.size = place_rooms(plan.rooms, 1);
        return;
    }
    const std::uint64_t others = other_group_memory(code);
    const std::uint64_t whole = environment.limits.max_group_memory + kept_for_group;
    const bool has_chains = std::ranges::any_of(
        plan.pipelines, [](const auto& each) { return !each.second.chains.empty(); });
    const std::uint32_t registers = tile_registers(plan, code) + other_registers;
    // A second group fills the first one's pauses better than a further stage does.
    for (std::uint32_t groups = most_groups; groups > 0; --groups) {
        plan.registers = most_registers(code.group_size, groups);
        const std::uint32_t fewest = groups == 1 ? 1 : has_chains ? 3 : 2;
        for (plan.stages = most_stages;
             plan.stages >= fewest && (groups == 1 || registers <= plan.registers); --plan.stages) {
            plan.size = place_rooms(plan.rooms, plan.stages);
            if ((others + plan.size + kept_for_group) * groups <= whole) {
                return;
            }
        }
    }
    refuse(plan, others, environment, file);
}

} // namespace kernlet::compiler::flat
