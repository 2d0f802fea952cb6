#pragma once

#include "compiler/flat/facts.hpp"
#include "core/program.hpp"

#include <set>

namespace kernlet::compiler::emit {

using namespace flat;
using flat::Type;

/// Past this many units between neighbouring lanes, a step is taken for a negative one.
inline constexpr std::uint32_t longest_step = 1 << 16;

/// The function of the kernel library that does a node's work.
std::string_view function_of(const Node& node);

/// Of an operation from `add` to `less_equal`.
std::string_view symbol_of(Op op);

/// The C++ for values and nodes. A varying value is a vector variable. Any other is a scalar one,
/// which holds the first lane's value.
class Speller {
  public:
    Speller(const Code& code, const Lanes& lanes, Target target)
        : code(code), lanes(lanes), divergence(code, lanes), loops(code), target(target),
          last_use(code.nodes.size()) {}

    Shape shape(Value value) const { return divergence.shapes[value]; }
    static std::string_view type_name(Type type, bool vector);
    /// The type of a value's variable.
    std::string declared_type(Value value) const;

    /// The variable, or what stands in for one.
    std::string name(Value value);
    /// The value in every lane.
    std::string vector(Value value);
    /// A bool that holds only if this condition holds in every lane. It looks `depth` levels into a
    /// conjunction, whose parts may be shared, and so as a text would double with each level.
    std::string in_every_lane(Value condition, int depth = 4);
    /// `value` as `to` holds it.
    std::string as_held_by(Value to, Value value) {
        return shape(to).varying ? vector(value) : name(value);
    }

    /// The statement that computes a node. `m` is the mask of the active lanes.
    std::string statement(Value value);

    const Code& code;
    const Lanes lanes;
    const Divergence divergence;
    const Loops loops;
    const Target target;
    /// The block being written, and for each value the last one up to which it must be kept.
    BlockId block = 0;
    std::vector<BlockId> last_use;
    /// The functions of the kernel library that the text calls.
    std::set<std::string_view> functions;
    /// Whether a guarded access of one thread picks its address instead of branching.
    bool avoids_branches = false;
    /// The comparisons that are known to hold in every lane, in the blocks being written.
    std::set<Value> settled;

  private:
    std::string input(std::uint64_t which) const;
    std::string expression(Value value);
    std::string binary(const Node& node, bool is_vector);
    std::string among_lanes(Value value);

    // accesses.cpp
    std::string element_type(const Node& node) const;
    /// What a load or a store of one thread moves.
    std::string accessed_type(const Node& node) const;
    std::string access(Value value);
    std::string access_alone(Value value);
    std::string access_together(Value value);
    std::string call_for_each_lane(Value value);
};

} // namespace kernlet::compiler::emit
