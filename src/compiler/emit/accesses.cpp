// Loads, stores, atomic operations and textures.

#include "compiler/emit/speller.hpp"
#include "core/text.hpp"

#include <span>
#include <utility>

namespace kernlet::compiler::emit {
namespace {

/// The address of an access, from the parts of its index and inner offset that are given.
std::string address(const Node& node, const std::string& index, const std::string& inner,
                    std::uint32_t scale = 1) {
    std::string text = concat("bytes(r", node.access.region, ')');
    const auto add = [&](const std::string& term, std::uint64_t factor) {
        if (!term.empty() && term != "0u") {
            text += concat(" + u64(", term, ')', factor == 1 ? "" : concat(" * ", factor));
        }
    };
    add(index, node.access.stride * scale);
    add(inner, scale);
    return node.access.offset == 0 ? text : concat(text, " + ", node.access.offset * scale, "ull");
}

Type stored_type(const Code& code, const Node& node) {
    return node.type == Type::none ? code[node.in[3]].type : node.type;
}

} // namespace

std::string Speller::element_type(const Node& node) const {
    const Type type = stored_type(code, node);
    return type == Type::boolean    ? "i8"
           : node.access.bytes == 1 ? "u8"
           : node.access.bytes == 2 ? "u16"
                                    : std::string(type_name(type, false));
}

std::string Speller::accessed_type(const Node& node) const {
    // Tiles of a matrix are loaded in words, whatever is known of their address.
    const int alignment =
        std::max<int>(target == Target::cuda ? node.access.alignment : 1, node.access.bytes);
    return node.count == 1
               ? element_type(node)
               : concat("Many<", element_type(node), ", ", node.count, ", ", alignment, '>');
}

/// A load or a store of one thread, or one that all lanes have in common.
std::string Speller::access_alone(Value value) {
    const Node& node = code[value];
    const std::string element = element_type(node);
    const std::string type = accessed_type(node);
    std::string at = address(node, name(node.in[1]), name(node.in[2]));
    std::string guard = code.is_constant(node.in[0], 1) ? "" : name(node.in[0]);
    if (avoids_branches && !guard.empty()) {
        at = concat(std::exchange(guard, ""), " ? ", at,
                    node.op == Op::load ? " : bytes(nothing)" : " : nowhere");
    }
    if (target == Target::cpu && !guard.empty()) {
        guard = concat("KERNLET_LIKELY(", guard, ')');
    }
    std::string place =
        concat("*(", node.access.is_volatile ? "volatile " : "", type, "*)(", at, ')');
    if (node.op != Op::load && node.op != Op::store) {
        functions.insert(function_of(node));
        place = concat(function_of(node), '<', type, ">(", at, ')');
    }
    if (node.op != Op::store) {
        return concat('v', value, " = ",
                      guard.empty() ? place
                                    : concat(guard, " ? ", type, '(', place, ") : ", type, "{}"),
                      ';');
    }
    std::vector<std::string> values;
    for (const Value each : std::span(node.in).subspan(3)) {
        values.push_back(concat(element, element == "i8" ? "(-" : "(", name(each), ')'));
    }
    return concat(guard.empty() ? "" : concat("if (", guard, ") "), place, " = {", join(values),
                  "};");
}

/// A load or a store of a whole vector.
std::string Speller::access_together(Value value) {
    const Node& node = code[value];
    const Value guard = node.in[0], index = node.in[1], inner = node.in[2];
    const Region::Kind kind = code.region_of(node).kind;
    // A thread's own memory lies lane beside lane, element by element.
    const bool own = kind == Region::Kind::thread;
    const std::uint32_t scale = own ? lanes.count : 1;
    const bool index_moves = !shape(index).is_uniform(), inner_moves = !shape(inner).is_uniform();

    // The general way: a base, and for each lane a count of units from there.
    const std::string base =
        address(node, index_moves ? "" : name(index), inner_moves ? "" : name(inner), scale);
    std::string units = index_moves ? vector(index) : inner_moves ? vector(inner) : "U32{}";
    std::uint64_t unit = index_moves ? node.access.stride : 1;
    if (index_moves && (inner_moves || own)) {
        const std::string_view wide = kind == Region::Kind::buffer ? "U64" : "U32";
        units = concat(
            "(convert<", wide, ">(", units, ") * spread<", wide, ">(", std::exchange(unit, 1), ')',
            inner_moves ? concat(" + convert<", wide, ">(", vector(inner), ')') : "", ')');
    }
    if (own) {
        units =
            concat(units, " * spread<U32>(", scale, ") + steps<U32>(", int(node.access.bytes), ')');
    }

    const std::string_view type = type_name(stored_type(code, node), true);
    const std::string element = concat(element_type(node), ", ", node.count);
    std::string values;
    for (const Value each : std::span(node.in).subspan(3)) {
        values += concat(values.empty() ? "" : ", ", vector(each));
    }
    const std::string stored = concat("Many<", type, ", ", node.count, ">{", values, '}');
    const std::string result = concat('v', value, " = "), only = node.count == 1 ? ".at[0];" : ";";
    const std::string where = concat(base, ", ", units, ", ");
    const std::string reread = node.access.is_volatile ? "group_fence(); " : "";

    const auto steps = [&](Value each) {
        return !shape(each).varying && shape(each).step <= longest_step;
    };
    if (!steps(index) || !steps(inner) || (own && (index_moves || inner_moves))) {
        const std::string call = concat(element, ", ", unit, ">(", where, vector(guard), ", m");
        return node.op == Op::load
                   ? concat(reread, result, "load_any<", type, ", ", call, ')', only)
                   : concat("store_any<", call, ", ", stored, ");");
    }
    const std::uint64_t step =
        own ? node.access.bytes : shape(index).step * node.access.stride + shape(inner).step;
    const std::string first = address(node, name(index), name(inner), scale);
    const std::string live = concat("m & ", vector(guard));
    if (node.op == Op::load) {
        return concat(reread, result, "(KERNLET_LIKELY(", in_every_lane(guard), ") ? load<", type,
                      ", ", element, ", ", step, ">(", first, ") : gather<", type, ", ", element,
                      ">(", where, unit, ", ", live, "))", only);
    }
    // No other thread of the host can see a group's or a thread's memory, so it can be blended.
    const bool blends =
        kind != Region::Kind::buffer && step == std::uint64_t(node.access.bytes) * node.count;
    return concat("if (KERNLET_LIKELY(", in_every_lane(guard),
                  blends ? ")) blend<" : " && all(m))) store<", element, ", ", step, ">(", first,
                  blends ? ", m, " : ", ", stored, "); else scatter<", element, ">(", where, unit,
                  ", ", live, ", ", stored, ");");
}

/// An atomic operation or one on a texture: a call for each active lane in turn.
std::string Speller::call_for_each_lane(Value value) {
    const Node& node = code[value];
    const bool each_lane = shape(value).varying;
    functions.insert(function_of(node));
    std::string copies;
    std::vector<std::string> operands;
    for (const Value each : std::span(node.in).subspan(1)) {
        if (shape(each).is_uniform()) {
            operands.push_back(name(each));
        } else {
            copies += concat("const auto a", operands.size(), " = ", vector(each), "; ");
            operands.push_back(concat("lane(a", operands.size(), ", l)"));
        }
    }
    const Region& region = code.region_of(node);
    std::string call;
    if (is_atomic(node.op)) {
        const std::string at = address(node, operands[0], operands[1]);
        operands.erase(operands.begin());
        operands[0] = concat('(', element_type(node), "*)(", at, ')');
        const bool alone = region.kind == Region::Kind::group;
        call = concat(target == Target::cuda ? ""
                      : alone                ? "alone::"
                                             : "shared::",
                      function_of(node), '(', join(operands), ')');
    } else {
        const bool samples = has(node.op, Operation::numbered);
        call = concat(function_of(node), "(r", node.access.region,
                      samples ? concat(", r", node.which) : "", ", ", join(operands), ')');
    }
    const bool gives = node.type != Type::none;
    if (!each_lane) {
        return gives ? concat('v', value, " = ", name(node.in[0]), " ? ", call, " : ",
                              declared_type(value), "{};")
                     : concat("if (", name(node.in[0]), ") ", call, ';');
    }
    return concat("{ ", copies, gives ? concat(declared_type(value), " out{}; ") : "",
                  "for (u32 l : Active{bits(m & ", vector(node.in[0]), ")}) ",
                  gives ? concat("put(out, l, ", call, "); v", value, " = out") : call, "; }");
}

std::string Speller::access(Value value) {
    const Op op = code[value].op;
    return is_atomic(op) || is_image(op) ? call_for_each_lane(value)
           : shape(value).varying        ? access_together(value)
                                         : access_alone(value);
}

} // namespace kernlet::compiler::emit
