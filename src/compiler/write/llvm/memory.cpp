// Loads, stores and atomic operations.

#include "compiler/write/llvm/function.hpp"

#include <numeric>

namespace kernlet::compiler::write::llvm {
namespace {

Type value_type(const Code& code, const Node& node) {
    return node.type == Type::none ? code[node.in.back()].type : node.type;
}

/// What memory holds for so many elements of an access.
std::string element_type(const Code& code, const Node& node, std::uint32_t count = 1) {
    const Type type = value_type(code, node);
    const std::string one = type == Type::f32   ? "float"
                            : type == Type::f64 ? "double"
                                                : fmt::format("i{}", 8 * node.access.bytes);
    return in_lanes(one, count);
}

std::string_view atomic_of(const Node& node) {
    switch (node.combiner) {
    case Op::add: return is_float(node.type) ? "fadd" : "add";
    case Op::minimum: return "umin";
    case Op::maximum: return "umax";
    case Op::minimum_signed: return "min";
    case Op::maximum_signed: return "max";
    case Op::bit_and: return "and";
    case Op::bit_or: return "or";
    case Op::bit_xor: return "xor";
    default: return "xchg";
    }
}

} // namespace

std::string Function::address(const Node& node, std::uint32_t lanes) {
    const auto widened = [&](Value in, std::uint32_t count) {
        const std::string wide = type_name(Type::u64, count), given = typed(in, count);
        return code_[in].type == Type::u64 ? given
                                           : wide + ' ' + make("zext {} to {}", given, wide);
    };
    std::string at = fmt::format("%r{}", node.access.region);
    if (code_.region_of(node).kind == Region::Kind::anywhere) {
        at = make("inttoptr {} to ptr", widened(node.in[2], 1));
    } else if (!code_.is_constant(node.in[2], 0)) {
        at = make("getelementptr i8, ptr {}, {}", at, widened(node.in[2], 1));
    }
    const auto move_on = [&] {
        at = node.access.offset == 0
                 ? at
                 : make("getelementptr i8, ptr {}, i64 {}", at, node.access.offset);
    };
    // A constant goes last, where it joins the instruction, unless a vector of addresses follows.
    if (lanes > 1) {
        move_on();
    }
    if (lanes > 1 || !code_.is_constant(node.in[1], 0)) {
        at = make("getelementptr [{} x i8], ptr {}, {}", node.access.stride, at,
                  widened(node.in[1], lanes));
    }
    if (lanes == 1) {
        move_on();
    }
    return at;
}

std::string Function::stored(const Node& node, Value value, std::uint32_t lanes) {
    const std::string element = element_type(code_, node, lanes);
    if (element == type_name(code_[value].type, lanes)) {
        return spread(value, lanes);
    }
    return code_[value].type == Type::boolean
               ? make("sext {} {} to {}", bits_type(lanes), as_bits(value, lanes), element)
               : make("trunc {} to {}", typed(value, lanes), element);
}

std::string Function::loaded(const Node& node, const std::string& x, std::uint32_t lanes) {
    const std::string element = element_type(code_, node, lanes),
                      type = type_name(node.type, lanes);
    return element == type ? x
           : node.type == Type::boolean
               ? from_bits(make("icmp slt {} {}, zeroinitializer", element, x), lanes)
               : make("zext {} {} to {}", element, x, type);
}

std::vector<std::string> Function::write_scalar_access(const Node& node) {
    std::string first = address(node);
    if (node.op == Op::prefetch) {
        intrinsic("void", "prefetch.p0",
                  {{"ptr", first}, {"i32", "0"}, {"i32", "3"}, {"i32", "1"}});
        return {};
    }
    if (!code_.is_constant(node.in[0], 1)) {
        first = make("select i1 {}, ptr {}, ptr {}", name(node.in[0]), first,
                     node.op == Op::load ? "@nothing" : "%nowhere");
    }
    const std::string element = element_type(code_, node);
    const std::string_view how = node.access.is_volatile ? " volatile" : "";
    std::vector<std::string> results;
    for (std::uint32_t i = 0; i < node.count; ++i) {
        const std::string at =
            i == 0 ? first : make("getelementptr {}, ptr {}, i64 {}", element, first, i);
        if (node.op == Op::load) {
            results.push_back(loaded(
                node, make("load{} {}, ptr {}, align {}", how, element, at, node.access.bytes), 1));
        } else {
            line("store{} {} {}, ptr {}, align {}", how, element, stored(node, node.in[3 + i], 1),
                 at, node.access.bytes);
        }
    }
    return results;
}

/// A register's lanes at a time, by shuffles that stay within each 16 bytes of it.
std::vector<std::string> Function::write_lane_loads(const Node& node) {
    using Names = std::vector<std::string>;
    const auto joined = [&](Names parts, std::uint32_t length) {
        for (; parts.size() > 1; length *= 2, parts.resize(parts.size() / 2)) {
            std::vector<std::uint32_t> both(std::size_t{2} * length);
            std::iota(both.begin(), both.end(), 0);
            for (std::size_t i = 0; i < parts.size(); i += 2) {
                parts[i / 2] =
                    shuffled(element_type(code_, node, length), parts[i], parts[i + 1], both);
            }
        }
        return parts[0];
    };
    const std::uint32_t count = node.count, in_four = 4 / count,
                        width = std::min(code_.lanes, module_.has_bit_masks ? 16U : 8U);
    const std::string first = address(node), type = element_type(code_, node, width);
    std::array<std::vector<std::uint32_t>, 2> every_other;
    for (std::uint32_t i = 0; i < 2 * width; ++i) {
        every_other[i % 2].push_back(i / 8 * 4 + i % 4 + i / 4 % 2 * width);
    }
    std::vector<Names> results(count);
    for (std::uint32_t lane = 0; lane < code_.lanes; lane += width) {
        Names rows;
        for (std::uint32_t row = 0; row < count; ++row) {
            Names loads;
            for (std::uint32_t i = 0; i < width / count; ++i) {
                const Value further =
                    node.in[3 + lane + i / in_four * 4 + row * in_four + i % in_four];
                const std::string at =
                    make("getelementptr i8, ptr {}, {}", first, typed(further, 1));
                loads.push_back(
                    make("load {}, ptr {}, align 1", element_type(code_, node, count), at));
            }
            rows.push_back(joined(loads, count));
        }
        for (std::uint32_t stage = 1; stage < count; stage *= 2) {
            const Names before = rows;
            for (std::size_t i = 0; i < count / 2; ++i) {
                rows[i] = shuffled(type, before[2 * i], before[2 * i + 1], every_other[0]);
                rows[count / 2 + i] =
                    shuffled(type, before[2 * i], before[2 * i + 1], every_other[1]);
            }
        }
        for (std::uint32_t i = 0; i < count; ++i) {
            results[i].push_back(rows[i]);
        }
    }
    Names whole;
    std::ranges::transform(results, std::back_inserter(whole),
                           [&](const Names& each) { return joined(each, width); });
    return whole;
}

std::vector<std::string> Function::write_vector_access(const Node& node) {
    const std::uint32_t lanes = code_.lanes, total = lanes * node.count;
    const std::string at = address(node, node.op == Op::gather ? lanes : 1),
                      alignment = fmt::to_string(node.access.bytes);
    const std::string whole = element_type(code_, node, total), mask = bits_type(lanes);
    const std::string overload = fmt::format(
        "v{}{}{}", lanes, is_float(value_type(code_, node)) ? 'f' : 'i', 8 * node.access.bytes);
    const std::string_view how = node.access.is_volatile ? " volatile" : "";
    const auto positions = [](std::uint32_t count, const auto& position) {
        std::vector<std::uint32_t> all;
        while (all.size() < count) {
            all.push_back(position(all.size()));
        }
        return all;
    };
    if (node.op == Op::gather) {
        const std::string guard = as_bits(node.in[0], lanes);
        return {intrinsic(whole, fmt::format("masked.gather.{}.v{}p0", overload, lanes),
                          {{in_lanes("ptr", lanes), at},
                           {"i32", alignment},
                           {mask, guard},
                           {whole, "zeroinitializer"}})};
    }
    if (node.op == Op::load) {
        const std::string all = make("load{} {}, ptr {}, align {}", how, whole, at, alignment);
        std::vector<std::string> results;
        for (std::uint32_t i = 0; i < node.count; ++i) {
            const auto own =
                positions(lanes, [&](std::uint32_t lane) { return lane * node.count + i; });
            results.push_back(
                loaded(node, node.count == 1 ? all : shuffled(whole, all, "poison", own), lanes));
        }
        return results;
    }
    // Up to four vectors in a row, and then their lanes in turns.
    std::vector<std::string> parts;
    for (const Value in : std::span(node.in).subspan(3)) {
        parts.push_back(stored(node, in, lanes));
    }
    std::string all = parts[0];
    if (node.count > 1) {
        parts.resize(4, "poison");
        const auto both = positions(2 * lanes, std::identity());
        const std::string low =
            shuffled(element_type(code_, node, lanes), parts[0], parts[1], both);
        const std::string high =
            node.count > 2 ? shuffled(element_type(code_, node, lanes), parts[2], parts[3], both)
                           : "poison";
        all = shuffled(element_type(code_, node, 2 * lanes), low, high,
                       positions(total, [&](std::uint32_t i) {
                           return i % node.count * lanes + i / node.count;
                       }));
    }
    if (code_.is_constant(node.in[0], 1)) {
        line("store{} {} {}, ptr {}, align {}", how, whole, all, at, alignment);
    } else {
        intrinsic(
            "void", fmt::format("masked.store.{}.p0", overload),
            {{whole, all}, {"ptr", at}, {"i32", alignment}, {mask, as_bits(node.in[0], lanes)}});
    }
    return {};
}

std::string Function::write_atomic(const Node& node) {
    const std::string at = address(node), element = element_type(code_, node);
    const auto operand = [&](std::size_t i) { return element + ' ' + stored(node, node.in[i], 1); };
    switch (node.op) {
    case Op::atomic_load:
        return loaded(
            node, make("load atomic {}, ptr {} acquire, align {}", element, at, node.access.bytes),
            1);
    case Op::atomic_store:
        line("store atomic {}, ptr {} release, align {}", operand(3), at, node.access.bytes);
        return "";
    case Op::atomic:
        return loaded(node,
                      make("atomicrmw {} ptr {}, {} acq_rel", atomic_of(node), at, operand(3)), 1);
    default:
        const std::string expected = operand(3);
        const std::string both =
            make("cmpxchg ptr {}, {}, {} acq_rel acquire", at, expected, operand(4));
        return loaded(node, make("extractvalue {{{}, i1}} {}, 0", element, both), 1);
    }
}

} // namespace kernlet::compiler::write::llvm
