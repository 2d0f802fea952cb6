#pragma once

#include "compiler/debugging.hpp"
#include "compiler/flat/term.hpp"
#include "core/sites.hpp"

#include <numeric>

/// What the passes that serve the host's checker share.
namespace kernlet::compiler::flat {

/// Adds an Op::watch. Its operands are a guard, a value, a start and an offset, or the first few.
inline void tell(Builder& code, Sites& sites, const Sites::Event& event, Terms operands = {}) {
    operands.resize(std::max<std::size_t>(operands.size(), 1), code.boolean(true));
    operands.insert(operands.begin() + 1, code.input(local_index));
    operands.resize(5, code.constant(Type::u64, 0));
    code.add(
        {.op = Op::watch, .in = values_of(operands), .which = std::uint32_t(sites.events.size())});
    sites.events.push_back(event);
}

/// Whether a block belongs to the code that sends a fault.
inline bool is_reporting(const Code& code, const Block& block) {
    return code.calls[block.call].function == reporting_function;
}

/// Sets a flag if something holds, and says whether that has changed it.
inline bool set_flag(std::vector<bool>& flags, std::size_t i, bool holds) {
    const bool changes = holds && !flags[i];
    flags[i] = flags[i] || holds;
    return changes;
}

/// For each region, the most bytes up to a word of which no access takes only a part.
inline std::vector<unsigned> find_grains(const Code& code) {
    std::vector<unsigned> grains(code.regions.size(), 4);
    for (const Node& node : code.nodes) {
        if (has_address(node.op)) {
            unsigned& grain = grains[node.access.region];
            grain = std::gcd(grain, unsigned(std::gcd(node.access.bytes, node.access.alignment)));
        }
    }
    return grains;
}

} // namespace kernlet::compiler::flat
