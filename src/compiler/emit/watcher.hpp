#pragma once

#include "compiler/emit/speller.hpp"
#include "core/sites.hpp"

namespace kernlet::compiler::emit {

/// Writes the calls of metal_library/flat/watch.h, for the checks that only cpu makes. Without
/// such a check it adds nothing. Its lanes must be those of one group, and not of rows.
class Watcher {
  public:
    Watcher(Speller& speller, const Program& program, Sites& sites);

    /// Speller::statement, and what the checker must hear of it.
    std::string statement(Value value);

    /// The statements for the start and the end of a thread, and for both sides of a barrier.
    std::string begin() const;
    std::string end() const { return active_ ? "watch::end(at, m); " : ""; }
    std::string arrive(BlockId block);
    std::string leave() const { return active_ ? " watch::leave(at);" : ""; }

    /// What stands between the library and the kernel.
    std::string declarations() const;

  private:
    std::string in_lane(Value value);
    std::uint32_t site_of(const Node& node);
    std::string access(Value value);

    Speller& spell_;
    const Code& code_;
    Sites& sites_;
    bool active_;
    /// For each region that threads can race for, its execution::Variable.
    std::map<std::uint32_t, std::string> variables_;
    std::map<std::uint32_t, std::uint32_t> line_sites_;
    std::map<BlockId, std::uint32_t> barrier_sites_;
};

} // namespace kernlet::compiler::emit
