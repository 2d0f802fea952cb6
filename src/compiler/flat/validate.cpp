#include "compiler/flat/validate.hpp"

#include "compiler/flat/print.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <fmt/format.h>

namespace kernlet::compiler::flat {
namespace {

/// Matches types to the letters of Operation::types.
class Letters {
  public:
    bool match(char letter, Type type) {
        if (const auto at = std::string_view("-bwqf").find(letter); at != std::string_view::npos) {
            return type == Type(at);
        }
        const bool integer = type == Type::u32 || type == Type::u64;
        const bool fits = letter == 'A'                    ? type != Type::none
                          : letter == 'F'                  ? is_float(type)
                          : letter == 'L'                  ? integer || type == Type::boolean
                          : letter == 'N' || letter == 'n' ? integer || is_float(type)
                                                           : integer;
        Type& known = known_[static_cast<unsigned char>(letter)];
        known = known == Type::none ? type : known;
        return letter == '*' || (fits && known == type);
    }

  private:
    std::array<Type, 128> known_{};
};

class Validator {
  public:
    explicit Validator(const Code& code)
        : code_(code), is_defined_(code.nodes.size()), is_reached_(code.blocks.size()),
          first_(code.blocks.size()), size_(code.blocks.size(), 1) {}

    std::string run() {
        if (check_edges()) {
            number_dominators();
            is_vector_ = find_vectors(code_);
            check_loops();
            for (block_ = 0; block_ < code_.blocks.size() && fault_.empty(); ++block_) {
                check_block(code_.blocks[block_]);
            }
        }
        return fault_;
    }

  private:
    bool require(bool holds, std::string_view rule) {
        if (!holds && fault_.empty()) {
            fault_ = fmt::format("{}b{}{}: {}", code_.name.empty() ? "" : code_.name + ", ", block_,
                                 node_ ? fmt::format(", {}", name_of(node_->op)) : "", rule);
        }
        return fault_.empty();
    }

    /// What the other checks rely on.
    bool check_edges() {
        require(!code_.blocks.empty(), "there is a first block");
        const auto exists = [&](Value value) { return value != 0 && value < code_.nodes.size(); };
        for (block_ = 0; block_ < code_.blocks.size(); ++block_) {
            const Block& block = code_.blocks[block_];
            require(block.edges.size() <= 2 && (!block.barrier || block.edges.size() == 1),
                    "a block has up to two edges, and a barrier one");
            require(block.dominator < std::max(block_, 1U), "a dominator comes earlier");
            for (const Edge& edge : block.edges) {
                require(edge.to != 0 && edge.to < code_.blocks.size() &&
                            std::ranges::all_of(edge.arguments, exists) &&
                            edge.arguments.size() == code_.blocks[edge.to].parameters.size(),
                        "an edge passes one value for each parameter of a block");
            }
            for (const Value value : block.nodes) {
                require(exists(value) && std::ranges::all_of(code_[value].in, exists) &&
                            (code_[value].op == Op::call) == bool(code_[value].callee),
                        "a node's operands exist");
            }
        }
        return fault_.empty();
    }

    /// Gives each block's part of the dominator tree a run of numbers.
    void number_dominators() {
        for (BlockId id = code_.blocks.size(); id-- > 1;) {
            size_[code_.blocks[id].dominator] += size_[id];
        }
        std::vector<std::uint32_t> next(code_.blocks.size(), 1);
        for (BlockId id = 1; id < code_.blocks.size(); ++id) {
            first_[id] = next[code_.blocks[id].dominator];
            next[code_.blocks[id].dominator] += size_[id];
            next[id] = first_[id] + 1;
        }
    }
    bool dominates(BlockId block, BlockId later) const {
        return first_[later] - first_[block] < size_[block];
    }

    void check_loops() {
        const Loops loops(code_);
        is_reached_[0] = true;
        for (block_ = 0; block_ < code_.blocks.size(); ++block_) {
            const Block& block = code_.blocks[block_];
            if (!is_reached_[block_]) {
                continue;
            }
            require(!block.edges.empty() || block_ + 1 == code_.blocks.size(),
                    "only the last block has no edge");
            require(block.edges.size() < 2 || block.edges[0].to != block.edges[1].to,
                    "a branch has two targets");
            for (const Edge& edge : block.edges) {
                is_reached_[edge.to] = true;
                const BlockId latch = loops.latch[edge.to], loop = loops.innermost[edge.to];
                if (edge.to <= block_) {
                    require(latch == block_ && loops.innermost[block_] == edge.to,
                            "loops nest, and each has one edge back");
                    continue;
                }
                require(dominates(code_.blocks[edge.to].dominator, block_),
                        "every way to a block passes its dominator");
                require(latch == no_block ? loop == no_block || loop <= block_
                                          : edge.to == block_ + 1 && block.edges.size() == 1,
                        "a loop is entered by the only edge of the block before it");
            }
        }
    }

    void check_use(Value value) {
        require(is_ambient(code_[value].op) ||
                    (is_defined_[value] && dominates(code_[value].block, block_)),
                "a value is defined on every way to its uses");
    }

    void check_block(const Block& block) {
        if (!is_reached_[block_]) {
            return;
        }
        const auto define = [&](Value value, bool is_parameter) {
            require(code_[value].block == block_ && !is_defined_[value] &&
                        (code_[value].op == Op::parameter) == is_parameter,
                    "a value stands once, in its own block");
            is_defined_[value] = true;
        };
        std::ranges::for_each(block.parameters, [&](Value value) { define(value, true); });
        for (const Value value : block.nodes) {
            node_ = &code_[value];
            std::ranges::for_each(node_->in, [&](Value in) { check_use(in); });
            if (check_types(*node_)) {
                check_fields(*node_);
                check_vectors(*node_, is_vector_[value]);
            }
            define(value, false);
        }
        node_ = nullptr;
        if (block.edges.size() == 2) {
            check_use(block.condition);
            require(code_[block.condition].type == Type::boolean && !is_vector_[block.condition],
                    "a condition is one bool");
        }
        for (const Edge& edge : block.edges) {
            for (std::size_t i = 0; i < edge.arguments.size(); ++i) {
                check_use(edge.arguments[i]);
                require(code_[edge.arguments[i]].type ==
                            code_[code_.blocks[edge.to].parameters[i]].type,
                        "an argument has its parameter's type");
            }
        }
    }

    bool check_types(const Node& node) {
        std::string_view types = row_of(node.op).types;
        Letters letters;
        bool fits = letters.match(types[0], node.type);
        types.remove_prefix(2);
        const bool is_open = types.ends_with('+') || types.ends_with('*');
        const std::size_t least = types.size() - is_open;
        for (std::size_t i = 0; !types.empty() && i < node.in.size(); ++i) {
            const char letter = types[std::min(i, types.size() - 1 - types.ends_with('+'))];
            fits &= letters.match(letter, code_[node.in[i]].type);
        }
        return require(fits && (is_open ? node.in.size() >= least : node.in.size() == least),
                       "its types are not those of its row");
    }

    void check_fields(const Node& node) {
        const auto type_of = [&](std::size_t i) { return code_[node.in[i]].type; };
        for (std::size_t i = 0; i < node.in.size(); ++i) {
            const Node& operand = code_[node.in[i]];
            require(node.op == Op::extract ? node.which < operand.count : operand.count == 1,
                    "several results are taken apart by `extract`");
        }
        if (node.op == Op::bitcast) {
            require(width_of(node.type) == width_of(type_of(0)), "it keeps the width");
        } else if (node.op == Op::convert) {
            require(is_float(node.type) || !is_float(type_of(0)), "it makes no integer of a float");
        } else if (node.op == Op::call) {
            const auto& arguments = node.callee->arguments;
            require(std::ranges::equal(std::span(node.in).subspan(1), arguments,
                                       [&](Value in, const Argument& each) {
                                           return code_[in].type == each.type &&
                                                  (each.is_vector || !is_vector_[in]);
                                       }),
                    "its operands are what its function takes");
        }
        if ((has_address(node.op) || is_image(node.op)) &&
            require(node.access.region < code_.regions.size(), "its region exists") &&
            has_address(node.op) && node.op != Op::prefetch) {
            const bool stores = node.op == Op::store || node.op == Op::scatter;
            const Type type = node.type == Type::none ? type_of(node.in.size() - 1) : node.type;
            require(std::has_single_bit(node.access.bytes) &&
                        (type == Type::boolean || node.access.bytes * 8U == width_of(type) ||
                         (type == Type::u32 && node.access.bytes < 4)),
                    "its elements have its type's size, or are narrow integers");
            require(!stores || node.in.size() - node.count == (node.op == Op::store ? 3 : 4),
                    "it has `count` values");
            require(!stores || code_.region_of(node).writable, "its region is writable");
        }
    }

    void check_vectors(const Node& node, bool is_vector) {
        const auto are_scalars = [&](std::size_t first, std::size_t end) {
            return std::none_of(node.in.begin() + first, node.in.begin() + end,
                                [&](Value in) { return is_vector_[in]; });
        };
        const bool moves_lane = node.op == Op::lane || node.op == Op::with_lane;
        const bool takes_any = is_pure(node.op) || node.op == Op::result || node.op == Op::gather ||
                               node.op == Op::scatter;
        require(moves_lane || node.op == Op::permute ? are_scalars(1, node.in.size())
                : node.op == Op::ramp                ? are_scalars(0, 2)
                : node.op == Op::call                ? are_scalars(0, 1)
                : takes_any                          ? true
                : is_vector                          ? are_scalars(1, 3)
                                                     : are_scalars(0, node.in.size()),
                "it has a vector where it takes a scalar");
    }

    const Code& code_;
    std::vector<bool> is_vector_, is_defined_, is_reached_;
    std::vector<std::uint32_t> first_, size_;
    BlockId block_ = 0;
    const Node* node_ = nullptr;
    std::string fault_;
};

} // namespace

std::string first_fault(const Code& code) {
    std::string fault = Validator(code).run();
    for (const Code* function : fault.empty() ? functions_of(code) : std::vector<const Code*>()) {
        fault = fault.empty() ? Validator(*function).run() : fault;
    }
    return fault;
}

} // namespace kernlet::compiler::flat
