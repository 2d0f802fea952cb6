#include "compiler/flat/print.hpp"
#include "compiler/write/ptx/function.hpp"
#include "compiler/write/write.hpp"
#include "core/round_up.hpp"

#include <cstring>

namespace kernlet::compiler::write {
namespace ptx {
namespace {

/// The most that CUDA allows for variables that a kernel declares in group memory.
constexpr std::uint64_t declared_group_memory = 48 << 10;

void write_tables(std::string& text, const Code& code) {
    for (const std::uint32_t id : find_used_regions(code)) {
        if (const Region& region = code.regions[id]; region.kind == Region::Kind::table) {
            std::vector<std::uint32_t> words(region.size / 4 + 1);
            std::memcpy(words.data(), region.bytes.data(), region.size);
            append(text, ".global .align 16 .u32 {}[] = {{{}}};\n\n",
                   Function::table_name(code, id), fmt::join(words, ", "));
        }
    }
}

/// The oldest target that has every instruction which the passes use for this GPU. A driver
/// compiles it for any newer one.
std::uint32_t target_for(std::uint32_t capability) {
    return capability >= 90 ? 90 : capability >= 80 ? 80 : capability >= 75 ? 75 : 70;
}

} // namespace
} // namespace ptx

Written write_ptx(const flat::Code& code, const Program& program, std::uint32_t capability) {
    using namespace ptx;
    const bool for_hopper = std::ranges::any_of(code.nodes, flat::starts_product, &Node::op);
    Written out{fmt::format(".version {}\n.target sm_{}{}\n.address_size 64\n\n",
                            for_hopper ? "8.0" : "7.8", target_for(capability),
                            for_hopper ? "a" : "")};
    bool stages = false;
    std::vector<std::optional<std::uint64_t>> dynamic(code.regions.size());
    for (const std::uint32_t id : find_used_regions(code)) {
        if (code.regions[id].kind == Region::Kind::group) {
            stages |= code.regions[id].is_staging;
            out.group_memory =
                round_up(out.group_memory, code.regions[id].is_staging ? staging_alignment : 16);
            dynamic[id] = out.group_memory;
            out.group_memory += round_up(code.regions[id].size, 16);
        }
    }
    if (out.group_memory <= declared_group_memory && !stages) {
        std::ranges::fill(dynamic, std::nullopt);
        out.group_memory = 0;
    } else {
        append(out.text, ".extern .shared .align {} .b8 group_memory[];\n\n",
               stages ? staging_alignment : 16);
    }
    for (const Code* function : functions_of(code)) {
        if (!function->is_part) {
            write_tables(out.text, *function);
        }
        std::size_t position = 0;
        append(out.text, ".func {}{}({}{})\n{}\n",
               function->results.empty() ? ""
                                         : fmt::format("(.param .align 8 .b8 results[{}]) ",
                                                       8 * function->results.size()),
               function->name,
               listed(function->arguments,
                      [&](const flat::Argument& each) {
                          return fmt::format(".reg .b{} %a{}", std::max(width_of(each.type), 32U),
                                             position++);
                      }),
               function->is_part ? Function::region_parameters(*function) : "",
               Function(*function, dynamic).write());
    }
    write_tables(out.text, code);
    append(out.text,
           ".visible .entry kernlet_main(.param .align 16 .b8 launch[{}])\n.maxntid {}\n{}{}",
           program.slots.back().offset, fmt::join(code.group_size, ", "),
           code.registers != 0 ? fmt::format(".maxnreg {}\n", code.registers) : "",
           Function(code, dynamic).write());
    return out;
}

} // namespace kernlet::compiler::write
