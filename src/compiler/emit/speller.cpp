#include "compiler/emit/speller.hpp"

#include "core/text.hpp"

#include <bit>
#include <cmath>

namespace kernlet::compiler::emit {
namespace {

std::string constant(const Node& node) {
    if (node.type == Type::boolean) {
        return node.bits ? "true" : "false";
    }
    std::string bits = concat(node.bits, width_of(node.type) == 64 ? "ull" : "u");
    if (!is_float(node.type)) {
        return bits;
    }
    const bool single = node.type == Type::f32;
    const double number =
        single ? std::bit_cast<float>(std::uint32_t(node.bits)) : std::bit_cast<double>(node.bits);
    return std::isfinite(number) ? concat('(', std::hexfloat, number, single ? "f)" : ")")
                                 : concat(single ? "as<f32>(" : "as<f64>(", bits, ')');
}

std::string_view signed_name(Type type, bool vector) {
    return type == Type::u64 ? (vector ? "I64" : "i64") : (vector ? "I32" : "i32");
}

} // namespace

std::string_view function_of(const Node& node) {
    switch (node.op == Op::atomic ? node.combiner : node.op) {
    case Op::fmod: return "remainder";
    case Op::load_tiles: return "matrix_tiles";
    case Op::load_tiles_turned: return "matrix_tiles_turned";
    case Op::sample_gradient: return "sample";
    case Op::compare_swap:
        return node.access.bytes == 2 ? "atomic_compare_swap_short" : "atomic_compare_swap";
    case Op::copy: return "atomic_swap";
    case Op::add: return "atomic_add";
    case Op::bit_and: return "atomic_and";
    case Op::bit_or: return "atomic_or";
    case Op::bit_xor: return "atomic_xor";
    case Op::minimum: return node.op == Op::atomic ? "atomic_min" : "minimum";
    case Op::maximum: return node.op == Op::atomic ? "atomic_max" : "maximum";
    case Op::minimum_signed: return "atomic_min_signed";
    case Op::maximum_signed: return "atomic_max_signed";
    default: return name_of(node.op);
    }
}

std::string_view symbol_of(Op op) {
    constexpr std::string_view from_add[] = {"+", "-",  "*",  "/",  "/",  "%", "%", "&", "|",
                                             "^", "<<", ">>", ">>", "==", "<", "<", "<="};
    return from_add[int(op) - int(Op::add)];
}

std::string_view Speller::type_name(Type type, bool vector) {
    constexpr std::string_view scalars[] = {"void", "bool", "u32", "u64", "f32", "f64"};
    constexpr std::string_view vectors[] = {"void", "Mask", "U32", "U64", "F32", "F64"};
    return (vector ? vectors : scalars)[int(type)];
}

std::string Speller::declared_type(Value value) const {
    const Node& node = code[value];
    const std::string_view type = type_name(node.type, shape(value).varying);
    if (node.count == 1) {
        return std::string(type);
    }
    return has_address(node.op) && !shape(value).varying
               ? accessed_type(node)
               : concat("Many<", type, ", ", node.count, '>');
}

std::string Speller::input(std::uint64_t which) const {
    if (which >= local_index) {
        return which == local_index ? "at.index" : concat("given[", which - first_given, ']');
    }
    const std::size_t axis = which % 3;
    const char letter = "xyz"[axis];
    if (which >= group_id) {
        return concat(which >= last_wanted   ? "at.wanted."
                      : which >= group_count ? "at.groups."
                                             : "at.group.",
                      letter);
    }
    const Extent& size = lanes.group_size;
    const bool varying = lanes.count > 1 && !lanes.axis && size[axis] > 1;
    std::string local = varying ? concat("((spread<U32>(at.index) + steps<U32>(1)) / spread<U32>(",
                                         (axis > 0 ? size[0] : 1) * (axis > 1 ? size[1] : 1),
                                         "u) % spread<U32>(", size[axis], "u))")
                                : concat("at.local.", letter);
    if (which >= local_id || lanes.rows) {
        return local;
    }
    return concat('(', varying ? "spread<U32>" : "", "(at.group.", letter, " * ", size[axis],
                  "u) + ", local, ')');
}

std::string Speller::name(Value value) {
    const Node& node = code[value];
    if (node.op == Op::constant || node.op == Op::input) {
        return node.op == Op::input ? input(node.which) : constant(node);
    }
    // What comes from before a loop is needed in each of its rounds.
    BlockId end = block;
    for (BlockId loop = loops.innermost[block]; loop != no_block && loop > node.block;
         loop = loops.outer[loop]) {
        end = loops.latch[loop] + 1;
    }
    last_use[value] = std::max(last_use[value], end);
    return concat('v', value);
}

std::string Speller::vector(Value value) {
    if (shape(value).varying) {
        return name(value);
    }
    const Type type = code[value].type;
    const std::string first = concat("spread<", type_name(type, true), ">(",
                                     type == Type::boolean ? "-" : "", name(value), ')');
    return shape(value).step == 0 ? first
                                  : concat('(', first, " + steps<U32>(", shape(value).step, "u))");
}

std::string Speller::in_every_lane(Value condition, int depth) {
    const Node& node = code[condition];
    if (settled.contains(condition)) {
        return "true";
    }
    if (!shape(condition).varying) {
        return name(condition);
    }
    if (node.op == Op::bit_and && depth > 0) {
        return concat(in_every_lane(node.in[0], depth - 1), " && ",
                      in_every_lane(node.in[1], depth - 1));
    }
    if (node.op == Op::less && code[node.in[0]].type == Type::u32 && !shape(node.in[0]).varying &&
        shape(node.in[1]).is_uniform()) {
        return concat("u64(", name(node.in[0]), ") + ",
                      std::uint64_t(shape(node.in[0]).step) * (lanes.count - 1), "ull < ",
                      name(node.in[1]));
    }
    return concat("all(", name(condition), ')');
}

std::string Speller::binary(const Node& node, bool is_vector) {
    const Type type = code[node.in[0]].type;
    std::string a = is_vector ? vector(node.in[0]) : name(node.in[0]);
    std::string b = is_vector ? vector(node.in[1]) : name(node.in[1]);
    const bool is_signed = node.op == Op::divide_signed || node.op == Op::remainder_signed ||
                           node.op == Op::shift_right_signed || node.op == Op::less_signed;
    const bool divides = node.op >= Op::divide && node.op <= Op::remainder_signed;
    if (divides && is_vector && (type == Type::u32 || type == Type::u64) &&
        code[node.in[1]].op != Op::constant) {
        functions.insert("quotient");
        std::string quotient =
            concat("split<", type_name(type, true), ", ",
                   is_signed ? "signed_quotient" : "quotient", ">(", a, ", ", b, ')');
        // As in `id.x / width`, neighbours mostly have one quotient.
        if (const Shape dividend = shape(node.in[0]);
            type == Type::u32 && !dividend.varying && shape(node.in[1]).is_uniform()) {
            const std::string operands = concat(name(node.in[0]), ", ", name(node.in[1]));
            quotient = concat("(KERNLET_LIKELY(share_quotient(", operands, ", ", dividend.step,
                              "u)) ? spread<U32>(", name(node.in[0]), " / ", name(node.in[1]),
                              ") : ", quotient, ')');
        }
        return node.op < Op::remainder ? quotient : concat(a, " - ", quotient, " * ", b);
    }
    if (is_signed) {
        a = concat("as<", signed_name(type, is_vector), ">(", a, ')');
        b = concat("as<", signed_name(type, is_vector), ">(", b, ')');
    }
    const std::string result = concat(a, ' ', symbol_of(node.op), ' ', b);
    if (node.op >= Op::equal) {
        return is_vector ? concat("convert<Mask>(", result, ')') : result;
    }
    return is_signed ? concat("as<", type_name(type, is_vector), ">(", result, ')') : result;
}

std::string Speller::expression(Value value) {
    const Node& node = code[value];
    const bool is_vector = shape(value).varying;
    const auto operand = [&](std::size_t i) { return as_held_by(value, node.in[i]); };
    const std::string_view type = type_name(node.type, is_vector);
    if (settled.contains(value)) {
        return is_vector ? "~Mask{}" : "true";
    }
    switch (node.op) {
    case Op::hold:
        return parts_lanes(node, loops, divergence.flows)
                   ? concat("select(m, ", operand(0), ", v", value, ')')
                   : operand(0);
    case Op::extract: return concat(operand(0), ".at[", node.which, ']');
    case Op::logical_not: return (is_vector ? "~" : "!") + operand(0);
    case Op::select:
        return concat("select(", name(node.in[0]), ", ", operand(1), ", ", operand(2), ')');
    case Op::bitcast: return concat("as<", type, ">(", operand(0), ')');
    case Op::convert: return concat("convert<", type, ">(", operand(0), ')');
    case Op::convert_signed:
        return concat("convert<", type, ">(as<", signed_name(code[node.in[0]].type, is_vector),
                      ">(", operand(0), "))");
    default: {
        if (node.op <= Op::less_equal) {
            return binary(node, is_vector);
        }
        const std::string_view function = *functions.insert(function_of(node)).first;
        std::vector<std::string> operands;
        for (std::size_t i = 0; i < node.in.size(); ++i) {
            operands.push_back(operand(i));
        }
        if (node.op == Op::ldexp) {
            operands[1] = concat("convert<", type, ">(as<", signed_name(Type::u32, is_vector), ">(",
                                 operands[1], "))");
        }
        return is_vector ? concat("split<", type, ", ", function, ">(", join(operands), ')')
                         : concat(function, "::of<", type, ">(", join(operands), ')');
    }
    }
}

std::string Speller::among_lanes(Value value) {
    const Node& node = code[value];
    const bool cuda = target == Target::cuda;
    const auto operand = [&](std::size_t i) {
        return cuda ? name(node.in[i]) : vector(node.in[i]);
    };
    const auto known = [&](std::size_t i) { return code[node.in[i]].bits; };
    if (is_matrix(node.op)) {
        std::vector<std::string> operands;
        for (std::size_t i = cuda ? 0 : 3; i < node.in.size(); ++i) {
            operands.push_back(operand(i));
        }
        functions.insert(name_of(node.op));
        return concat(name_of(node.op), '<', cuda ? 0 : known(0) << 16 | known(1) << 8 | known(2),
                      ">(", join(operands), ')');
    }
    const std::map<Op, std::string_view> operators{
        {Op::add, "Sum"},      {Op::multiply, "Product"}, {Op::minimum, "Least"},
        {Op::maximum, "Most"}, {Op::bit_and, "And"},      {Op::bit_or, "Or"},
        {Op::bit_xor, "Xor"}};
    switch (node.op) {
    case Op::ballot: return concat(cuda ? "ballot(" : "bits(m & ", operand(0), ')');
    case Op::shuffle:
        if (!cuda && shape(node.in[0]).is_uniform()) {
            return name(node.in[0]);
        }
        return concat(cuda ? "shuffle_among(__activemask(), " : "shuffle(", operand(0), ", ",
                      as_held_by(value, node.in[1]), ')');
    default:
        if (cuda && node.op == Op::reduce) {
            return concat("reduce<", operators.at(node.combiner), ", ", known(2), ">(", operand(0),
                          ')');
        }
        return concat(node.op == Op::reduce ? "reduce<" : "scan<", operators.at(node.combiner),
                      ", ", known(2), ">(", cuda ? "" : "m, ", operand(0), ", ", name(node.in[1]),
                      ')');
    }
}

std::string Speller::statement(Value value) {
    const Node& node = code[value];
    if (node.op == Op::group_fence || node.op == Op::device_fence) {
        return node.op == Op::device_fence ? "device_fence();" : "group_fence();";
    }
    if (node.op == Op::lane_barrier) {
        return target == Target::cuda ? "lane_barrier();" : "";
    }
    if (!is_pure(node.op) && !is_subgroup(node.op)) {
        return access(value);
    }
    return concat('v', value, " = ", is_pure(node.op) ? expression(value) : among_lanes(value),
                  ';');
}

} // namespace kernlet::compiler::emit
