#include "compiler/flat/print.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <fmt/format.h>
#include <fmt/ranges.h>

namespace kernlet::compiler::flat {
namespace {

/// 7 is a u32 and 7q a u64; 7.0f is an f32 and 7.0d an f64. An infinity or a NaN shows its bits.
std::string literal(const Node& node) {
    if (node.type == Type::boolean) {
        return node.bits ? "true" : "false";
    }
    if (!is_float(node.type)) {
        return fmt::format("{}{}", node.bits, node.type == Type::u64 ? "q" : "");
    }
    const auto single = std::bit_cast<float>(std::uint32_t(node.bits));
    const auto wide = std::bit_cast<double>(node.bits);
    if (node.type == Type::f32) {
        return std::isfinite(single) ? fmt::format("{:#}f", single)
                                     : fmt::format("#{}f", node.bits);
    }
    return std::isfinite(wide) ? fmt::format("{:#}d", wide) : fmt::format("#{}d", node.bits);
}

class Printer {
  public:
    explicit Printer(const Code& code)
        : code_(code), is_vector_(find_vectors(code)), numbers_(code.nodes.size()) {}

    std::string run() {
        std::vector<Value> of_regions;
        for (Value value = 1; value < code_.nodes.size(); ++value) {
            if (code_[value].op == Op::length || code_[value].op == Op::start) {
                of_regions.push_back(value);
                numbers_[value] = ++count_;
            }
        }
        for (const Block& block : code_.blocks) {
            for (const Value value : block.parameters) {
                numbers_[value] = ++count_;
            }
            for (const Value value : block.nodes) {
                const Node& node = code_[value];
                numbers_[value] = node.type == Type::none ? 0 : ++count_;
            }
        }
        write_outline();
        std::ranges::for_each(of_regions, [&](Value value) { write_node(value); });
        for (BlockId id = 0; id < code_.blocks.size(); ++id) {
            write_block(id);
        }
        return std::move(text_);
    }

  private:
    template <class... Parts> void put(fmt::format_string<Parts...> format, Parts&&... parts) {
        fmt::format_to(std::back_inserter(text_), format, std::forward<Parts>(parts)...);
    }

    std::string name(Value value) const {
        const Node& node = code_[value];
        return node.op == Op::constant   ? literal(node)
               : node.op == Op::input    ? input_name(node.which)
               : node.op == Op::argument ? fmt::format("a{}", node.which)
                                         : fmt::format("v{}", numbers_[value]);
    }
    std::string type(Type scalar, bool is_vector) const {
        return is_vector ? fmt::format("{}x{}", name_of(scalar), code_.lanes)
                         : std::string(name_of(scalar));
    }
    std::string declared(Value value) const {
        return fmt::format("{}: {}", name(value), type(code_[value].type, is_vector_[value]));
    }
    template <class Spell> static std::string list(std::span<const Value> values, Spell spell) {
        std::vector<std::string> parts;
        std::ranges::transform(values, std::back_inserter(parts), spell);
        return fmt::format("{}", fmt::join(parts, ", "));
    }
    std::string names(std::span<const Value> values) const {
        return list(values, [&](Value value) { return name(value); });
    }

    void write_outline() {
        if (code_.name.empty()) {
            put("kernel group={}", fmt::join(code_.group_size, "x"));
        } else {
            put("function {}", code_.name);
        }
        put("{}{}\n", code_.lanes > 1 ? fmt::format(" lanes={}", code_.lanes) : "",
            code_.registers != 0 ? fmt::format(" registers={}", code_.registers) : "");
        for (std::size_t i = 0; i < code_.arguments.size(); ++i) {
            put("  a{}: {}\n", i, type(code_.arguments[i].type, code_.arguments[i].is_vector));
        }
        constexpr std::string_view kinds[] = {"buffer",   "texture", "sampler", "launch",
                                              "anywhere", "group",   "thread",  "table"};
        for (const std::uint32_t i : find_used_regions(code_)) {
            const Region& region = code_.regions[i];
            put("  r{}: {}{}{}{}\n", i, kinds[std::size_t(region.kind)],
                region.size != 0 ? fmt::format(" size={}", region.size) : "",
                region.writable ? "" : " read_only",
                region.name.empty() ? "" : fmt::format(" {:?}", region.name));
        }
    }

    /// The parts of an address that are not zero, and what is not as usual about it.
    void write_access(const Node& node) {
        const Access& access = node.access;
        std::vector<std::string> parts;
        if (node.op == Op::length || !code_.is_constant(node.in[1], 0)) {
            parts.push_back(fmt::format("{}*{}", node.op == Op::length ? "i" : name(node.in[1]),
                                        access.stride));
        }
        if (node.op != Op::length && !code_.is_constant(node.in[2], 0)) {
            parts.push_back(name(node.in[2]));
        }
        if (access.offset != 0 || parts.empty()) {
            parts.push_back(fmt::to_string(access.offset));
        }
        put(" r{}[{}]", access.region, fmt::join(parts, " + "));
        const auto option = [&](std::string_view key, std::uint64_t number, std::uint64_t usual) {
            put("{}", number != usual ? fmt::format(" {}={}", key, number) : "");
        };
        if (node.op != Op::length) {
            option("bytes", access.bytes, 4);
            option("align", access.alignment, access.bytes);
            option("step", access.step, 0);
            option("volatile", access.is_volatile, 0);
        }
    }

    void write_node(Value value) {
        const Node& node = code_[value];
        put("  {}{}", node.type == Type::none ? "" : declared(value) + " = ", name_of(node.op));
        if (has(node.op, Operation::combines)) {
            put(".{}", name_of(node.combiner));
        } else if (node.callee) {
            put(".{}", node.callee->name);
        }
        if (has_address(node.op) || node.op == Op::length) {
            write_access(node);
        } else if (names_region(node.op)) {
            put(" r{}", node.access.region);
        }
        put("{}{}", has(node.op, Operation::numbered) ? fmt::format(" which={}", node.which) : "",
            node.count != 1 ? fmt::format(" count={}", node.count) : "");
        const std::size_t first = has_address(node.op) ? 3 : is_guarded(node.op) ? 1 : 0;
        if (node.in.size() > first) {
            put(" {}", names(std::span(node.in).subspan(first)));
        }
        const bool has_guard = first != 0 && !code_.is_constant(node.in[0], 1);
        put("{}\n", has_guard ? " if " + name(node.in[0]) : "");
    }

    void write_block(BlockId id) {
        const Block& block = code_.blocks[id];
        const auto bracketed = [](const std::string& text) {
            return text.empty() ? text : '(' + text + ')';
        };
        put("b{}{}:\n", id,
            bracketed(list(block.parameters, [&](Value value) { return declared(value); })));
        std::ranges::for_each(block.nodes, [&](Value value) { write_node(value); });
        std::vector<std::string> targets;
        for (const Edge& edge : block.edges) {
            targets.push_back(fmt::format("b{}{}", edge.to, bracketed(names(edge.arguments))));
        }
        if (targets.size() == 2) {
            put("  branch {}, {}\n", name(block.condition), fmt::join(targets, ", "));
        } else if (targets.size() == 1) {
            put("  {} {}\n", block.barrier ? "barrier" : "jump", targets[0]);
        }
    }

    const Code& code_;
    const std::vector<bool> is_vector_;
    std::vector<std::uint32_t> numbers_;
    std::uint32_t count_ = 0;
    std::string text_;
};

void collect_functions(const Code& code, std::vector<const Code*>& found) {
    for (const Block& block : code.blocks) {
        for (const Value value : block.nodes) {
            const Code* const callee = code[value].callee.get();
            if (callee && std::ranges::count(found, callee->name, &Code::name) == 0) {
                collect_functions(*callee, found);
                found.push_back(callee);
            }
        }
    }
}

} // namespace

std::string input_name(std::uint32_t which) {
    constexpr std::string_view with_axes[] = {"global_id", "local_id", "group_id", "group_count",
                                              "last_wanted"};
    constexpr std::string_view others[] = {"local_index", "block_count", "present_lanes"};
    return which >= first_given   ? fmt::format("given{}", which - first_given)
           : which >= local_index ? std::string(others[which - local_index])
                                  : fmt::format("{}.{}", with_axes[which / 3], "xyz"[which % 3]);
}

std::vector<const Code*> functions_of(const Code& code) {
    std::vector<const Code*> found;
    collect_functions(code, found);
    return found;
}

std::string print(const Code& code) {
    std::string text = Printer(code).run();
    for (const Code* function : functions_of(code)) {
        text += '\n' + Printer(*function).run();
    }
    return text;
}

} // namespace kernlet::compiler::flat
