#include "compiler/emit/watcher.hpp"

#include "compiler/debugging.hpp"
#include "core/text.hpp"
#include "metal_library/paste.hpp"

#include <span>

namespace kernlet::compiler::emit {
namespace {

Sites::Strides strides_of(const compiler::Type& type) {
    if (type.kind != compiler::Type::Kind::array) {
        return {};
    }
    return {type.stride,
            type.element->kind == compiler::Type::Kind::array ? type.element->stride : 0};
}

std::string_view touch_of(const Node& node) {
    if (!is_atomic(node.op)) {
        return node.op == Op::load ? "read" : "write";
    }
    return node.op == Op::atomic_load ? "atomic_read"
           : node.op == Op::atomic_store || (node.op == Op::atomic && node.combiner == Op::copy)
               ? "atomic_store"
               : "atomic_write";
}

} // namespace

Watcher::Watcher(Speller& speller, const Program& program, Sites& sites)
    : spell_(speller), code_(speller.code), sites_(sites), active_(sites.checks.watched()) {
    const std::size_t declared = program.bindings.size() - sites.hidden_bindings();
    for (const Node& node : code_.nodes) {
        if (!has_address(node.op) || variables_.contains(node.access.region) ||
            !(sites.checks.race || sites.checks.uninitialized)) {
            continue;
        }
        const Region& region = code_.region_of(node);
        const bool buffer =
            region.kind == Region::Kind::buffer && region.writable && region.binding < declared;
        if (buffer || (region.kind == Region::Kind::group && region.name != early_return_mark)) {
            const Sites::Strides strides = buffer
                                               ? strides_of(*program.bindings[region.binding].type)
                                               : sites.group_strides[region.name];
            variables_[node.access.region] =
                concat("{r", node.access.region, ", 0, ", strides[0], ", ", strides[1], ", ",
                       sites.add_name(region.name.empty() ? "(unnamed)" : region.name),
                       buffer ? ", Memory::buffer}" : ", Memory::group}");
        }
    }
}

std::string Watcher::declarations() const {
    std::string text = active_ ? paste("flat/watch.h") : "";
    for (const auto& [region, value] : variables_) {
        text += concat("static kernlet::execution::Variable variable", region, ";\n");
    }
    return text;
}

std::string Watcher::begin() const {
    std::string text = active_ ? "    watch::begin(at);\n" : "";
    for (const auto& [region, value] : variables_) {
        text += concat("    variable", region, " = ", value, ";\n");
    }
    return text;
}

std::string Watcher::arrive(BlockId block) {
    if (!active_) {
        return "";
    }
    // Two barriers differ even on one line, as in two calls of one function.
    std::uint32_t& site = barrier_sites_[block];
    site = site != 0 ? site : sites_.add(code_.blocks[block].line);
    return concat("watch::arrive(at, m, ", site, "); ");
}

std::uint32_t Watcher::site_of(const Node& node) {
    std::uint32_t& site = line_sites_[node.line];
    return site != 0 ? site : site = sites_.add(node.line);
}

/// A value in the lane `l`.
std::string Watcher::in_lane(Value value) {
    const Shape shape = spell_.shape(value);
    const std::string name = spell_.name(value);
    return shape.varying     ? concat("lane(", name, ", l)")
           : shape.step == 0 ? name
                             : concat('(', name, " + l * ", shape.step, "u)");
}

std::string Watcher::access(Value value) {
    const Node& node = code_[value];
    const Access& access = node.access;
    std::string text =
        concat("KERNLET_EACH_LANE if (", in_lane(node.in[0]), ") { u8* const place = bytes(r",
               access.region, ") + u64(", in_lane(node.in[1]), ") * ", access.stride, " + u64(",
               in_lane(node.in[2]), ") + ", access.offset, "ull; watch::touch(variable",
               access.region, ", place, ", access.bytes * node.count, ", Touch::", touch_of(node),
               ", ", site_of(node), ", at.index + l); ");
    if (node.op != Op::store) {
        return concat(text, "} ", spell_.statement(value));
    }
    // The checker compares what each thread writes with what the last one wrote, so they take
    // turns.
    for (std::size_t i = 0; const Value each : std::span(node.in).subspan(3)) {
        const bool flag = code_[each].type == Type::boolean;
        const std::string type = access.bytes < 4
                                     ? concat('u', 8 * access.bytes)
                                     : std::string(Speller::type_name(code_[each].type, false));
        text += concat("((", type, "*)place)[", i++, "] = ", in_lane(each),
                       flag ? " ? 255 : 0; " : "; ");
    }
    return text + '}';
}

std::string Watcher::statement(Value value) {
    const Node& node = code_[value];
    if (!active_) {
        return spell_.statement(value);
    }
    if (has_address(node.op) && variables_.contains(node.access.region)) {
        return access(value);
    }
    if (node.op == Op::store && code_.region_of(node).name == early_return_mark) {
        return "KERNLET_EACH_LANE watch::returned[at.index + l] = true;";
    }
    std::string hook;
    if (node.op == Op::shuffle && sites_.checks.lane) {
        hook = concat("KERNLET_EACH_LANE watch::shuffle_from(", in_lane(node.in[1]), ", bits(m), ",
                      site_of(node), ", at.index + l); ");
    } else if (node.op == Op::lane_barrier || is_matrix(node.op)) {
        hook = "watch::meet_in_subgroup(at); ";
    } else if (node.op == Op::device_fence) {
        hook = "kernlet_checker->fence(); ";
    }
    return hook + spell_.statement(value);
}

} // namespace kernlet::compiler::emit
