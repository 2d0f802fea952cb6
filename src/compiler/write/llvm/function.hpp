#pragma once

#include "compiler/flat/code.hpp"
#include "compiler/write/llvm/debug_info.hpp"
#include "compiler/write/text.hpp"

#include <set>

namespace kernlet::compiler::write::llvm {

using namespace flat;
using flat::Type;

/// A scalar type, or that in each lane.
inline std::string in_lanes(std::string_view scalar, std::uint32_t lanes) {
    return lanes == 1 ? std::string(scalar) : fmt::format("<{} x {}>", lanes, scalar);
}

/// What a module's functions add to it.
struct Module {
    /// "float", or with several lanes "<8 x float>".
    std::string type_name(Type type, std::uint32_t lanes = 1) const;
    std::string result_type(const Code& function) const;

    /// Whether the processor has registers of one bit a lane. If not, a mask has 32 bits a lane,
    /// as comparisons leave it: LLVM would pack it wherever it passes to another block.
    bool has_bit_masks = false;
    /// The parameters that a kernel and its parts have after their arguments.
    std::string kernel_parameters;
    std::set<std::string> declarations;
    Metadata metadata;
};

/// Writes the body of a kernel or a function. The region `n` starts at `%rn`.
class Function {
  public:
    /// `debug` may be null.
    Function(const Code& code, Module& module, DebugInfo* debug)
        : code_(code), module_(module), debug_(debug), is_vector_(find_vectors(code)) {}

    /// Its blocks. `prologue` starts the first.
    std::string write(const std::string& prologue);

  private:
    template <class... Parts> void line(fmt::format_string<Parts...> format, Parts&&... parts) {
        text_ += "  ";
        append(text_, format, std::forward<Parts>(parts)...);
        text_ += place_;
        text_ += '\n';
    }
    /// Writes an instruction, and gives its result.
    template <class... Parts>
    std::string make(fmt::format_string<Parts...> format, Parts&&... parts) {
        std::string result = fmt::format("%{}", count_++);
        line("{} = {}", result, fmt::format(format, std::forward<Parts>(parts)...));
        return result;
    }

    // function.cpp
    std::uint32_t lanes_of(Value value) const { return is_vector_[value] ? code_.lanes : 1; }
    std::string type_name(Type type, std::uint32_t lanes = 1) const {
        return module_.type_name(type, lanes);
    }
    /// The type that LLVM's comparisons give; a bool as that type; and a bool of such a result.
    static std::string bits_type(std::uint32_t lanes) { return in_lanes("i1", lanes); }
    std::string as_bits(Value value, std::uint32_t lanes);
    std::string from_bits(const std::string& bits, std::uint32_t lanes);
    std::string name(Value value) const;
    /// A value in so many lanes, without its type and with it.
    std::string spread(Value value, std::uint32_t lanes);
    std::string typed(Value value, std::uint32_t lanes) {
        return type_name(code_[value].type, lanes) + ' ' + spread(value, lanes);
    }
    /// Calls one of LLVM's own functions. Each argument starts with its type.
    std::string intrinsic(const std::string& type, const std::string& function,
                          const std::vector<std::pair<std::string, std::string>>& arguments);
    /// The lanes of one or two vectors of a type, at these positions.
    std::string shuffled(const std::string& type, const std::string& a, const std::string& b,
                         const std::vector<std::uint32_t>& positions);
    void move_to(BlockId block, std::uint32_t line);
    void write_branch(BlockId id);
    std::vector<std::string> write_call(const Node& node);
    std::vector<std::string> write_node(Value value);

    // arithmetic.cpp
    std::string write_pure(const Node& node, std::uint32_t lanes);
    std::string refine_inverse_root(const std::string& x, const std::string& guess,
                                    std::uint32_t lanes);
    std::string write_conversion(const Node& node, std::uint32_t lanes, const std::string& x);
    std::string write_dot(Op op, std::uint32_t lanes, const std::string& a, const std::string& b);
    std::string write_on_vector(const Node& node);

    // memory.cpp
    std::string address(const Node& node, std::uint32_t lanes = 1);
    /// Between a value and the element that memory holds of it.
    std::string stored(const Node& node, Value value, std::uint32_t lanes);
    std::string loaded(const Node& node, const std::string& element, std::uint32_t lanes);
    std::vector<std::string> write_scalar_access(const Node& node);
    std::vector<std::string> write_lane_loads(const Node& node);
    std::vector<std::string> write_vector_access(const Node& node);
    std::string write_atomic(const Node& node);

    const Code& code_;
    Module& module_;
    DebugInfo* debug_;
    const std::vector<bool> is_vector_;
    std::string text_;
    std::uint32_t count_ = 0;
    /// For each value, what stands for each of its results.
    std::vector<std::vector<std::string>> names_{code_.nodes.size()};
    /// For each parameter, what each edge gives it.
    std::map<Value, std::string> incoming_;
    /// What ends each instruction, for a debugger, and the calls that have been entered.
    std::string place_;
    std::set<std::uint32_t> entered_;
};

} // namespace kernlet::compiler::write::llvm
