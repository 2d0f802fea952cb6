#pragma once

#include "compiler/flat/term.hpp"
#include "core/round_up.hpp"

#include <map>

namespace kernlet::compiler::flat {

/// The places in a region where values outlive a function.
class Kept {
  public:
    /// Adds that region to `outline`.
    Kept(const Code& code, Outline& outline, Region::Kind kind)
        : region(outline.regions.size()), code_(code), is_vector_(find_vectors(code)) {
        outline.regions.push_back({.kind = kind, .name = "kept values"});
    }

    /// A load of a value, or with `stored` a store. It has no stride yet.
    Node access(Value value, Term index, std::optional<Term> stored = {}) {
        // A mask keeps the width that it has in registers.
        const std::uint8_t bytes = std::max(width_of(code_[value].type) / 8, 4U);
        const std::uint64_t step = is_vector_[value] ? bytes : 0,
                            whole = std::max<std::uint64_t>(bytes, step * code_.lanes);
        if (!places_.contains(value)) {
            places_[value] = round_up(size_, std::min<std::uint64_t>(whole, 64));
            size_ = places_[value] + whole;
        }
        return plain_access(code_[value].type,
                            {.region = region,
                             .bytes = bytes,
                             .alignment = bytes,
                             .offset = places_[value],
                             .step = step},
                            index, stored);
    }

    std::uint64_t size() const { return round_up(size_, 64); }

    const std::uint32_t region;

  private:
    const Code& code_;
    const std::vector<bool> is_vector_;
    std::map<Value, std::uint64_t> places_;
    std::uint64_t size_ = 0;
};

} // namespace kernlet::compiler::flat
