// Regions, loads, stores and atomic operations.

#include "compiler/write/ptx/function.hpp"
#include "core/execution.hpp"

namespace kernlet::compiler::write::ptx {
namespace {

using enum Region::Kind;

std::string atomic_of(const Node& node) {
    const unsigned bits = 8U * node.access.bytes;
    switch (node.op == Op::compare_swap ? node.op : node.combiner) {
    case Op::compare_swap: return fmt::format("cas.b{}", bits);
    case Op::add: return fmt::format("add.{}", name_of(node.type));
    case Op::minimum: return fmt::format("min.u{}", bits);
    case Op::maximum: return fmt::format("max.u{}", bits);
    case Op::minimum_signed: return fmt::format("min.s{}", bits);
    case Op::maximum_signed: return fmt::format("max.s{}", bits);
    case Op::bit_and: return fmt::format("and.b{}", bits);
    case Op::bit_or: return fmt::format("or.b{}", bits);
    case Op::bit_xor: return fmt::format("xor.b{}", bits);
    default: return fmt::format("exch.b{}", bits);
    }
}

} // namespace

/// A value may lie in the launch or in a buffer, so its address is a generic one.
std::string_view Function::space_of(const Region& region) const {
    return region.capacity != 0    ? ""
           : region.kind == launch ? (code_.is_part ? "" : ".param")
           : region.kind == group  ? ".shared"
           : region.kind == thread ? ".local"
                                   : ".global";
}

std::string Function::region_parameters(const Code& part) {
    std::string text;
    for (const std::uint32_t id : find_used_regions(part)) {
        if (const Region::Kind kind = part.regions[id].kind; kind != anywhere) {
            append(text, ", .reg .b{} %s{}", kind == group ? 32 : 64, id);
        }
    }
    return text;
}

std::string Function::table_name(const Code& code, std::uint32_t region) {
    return fmt::format("{}_table{}", code.name.empty() ? "kernlet" : code.name, region);
}

void Function::declare_region(std::uint32_t id) {
    const Region& region = code_.regions[id];
    if (region.kind == anywhere || code_.is_part) {
        starts_[id] = region.kind == anywhere ? "" : fmt::format("%s{}", id);
        return;
    }
    const std::string start = starts_[id] =
        new_register(region.kind == group ? Type::u32 : Type::u64);
    if (region.kind == launch) {
        if (has_parts(code_)) {
            line("mov.u64 {}, launch", start);
            line("cvta.param.u64 {0}, {0}", start);
        }
    } else if (region.kind == table) {
        line("mov.u64 {}, {}", start, table_name(code_, id));
    } else if (const auto offset = region.kind == group ? dynamic_[id] : std::nullopt) {
        line("mov.u32 {}, group_memory+{}", start, *offset);
    } else if (region.kind >= group) {
        line("{} .align 16 .b8 region{}[{}]", space_of(region), id,
             std::max<std::uint64_t>(region.size, 1));
        line("mov.u{} {}, region{}", region.kind == group ? 32 : 64, start, id);
    } else if (line("ld.param.u64 {}, [launch+{}]", start, region.slot); region.capacity == 0) {
        line("cvta.to.global.u64 {0}, {0}", start);
    } else {
        const std::string is_inside = new_register(Type::boolean), block = new_register(Type::u64);
        line("setp.eq.u64 {}, {}, 0", is_inside, start);
        line("mov.u64 {}, launch", block);
        line("cvta.param.u64 {0}, {0}", block);
        line("@{} add.u64 {}, {}, {}", is_inside, start, block,
             region.slot + sizeof(execution::Buffer));
    }
}

std::string Function::address(const Node& node) {
    const Region::Kind kind = code_.region_of(node).kind;
    const Type type = kind == group ? Type::u32 : Type::u64;
    std::string sum = kind == launch && !code_.is_part ? "launch"
                      : kind == anywhere               ? "0"
                                                       : starts_[node.access.region];
    const auto add = [&](Value term, std::uint64_t factor) {
        const std::string next = new_register(type);
        std::string part = held(term);
        const bool widens =
            code_[term].op == Op::convert_signed && type == Type::u64 && code_[term].type == type;
        // The driver makes one instruction of these two, but several of `mad.wide`.
        if (type == Type::u64 && (widens || code_[term].type != type) && factor >> 31 == 0) {
            line("mul.wide.{} {}, {}, {}", widens ? "s32" : "u32", next,
                 widens ? held(code_[term].in[0]) : part, factor);
        } else if (factor == 1 && code_[term].type == type) {
            line("mov.{} {}, {}", suffix(type), next, part);
        } else {
            if (code_[term].type != type) {
                line("cvt.{}.{} {}, {}", suffix(type), suffix(code_[term].type), next,
                     std::exchange(part, next));
            }
            line("mul.lo.{} {}, {}, {}", suffix(type), next, part, factor);
        }
        line("add.{0} {1}, {2}, {1}", suffix(type), next, sum);
        sum = next;
    };
    for (const std::size_t i : {2, 1}) {
        if (!code_.is_constant(node.in[i], 0)) {
            add(node.in[i], i == 1 ? node.access.stride : 1);
        }
    }
    const std::int64_t offset =
        kind == group ? std::int32_t(node.access.offset) : std::int64_t(node.access.offset);
    if (offset == std::int32_t(offset) && sum != "0") {
        return fmt::format("[{}+{}]", sum, offset);
    }
    const std::string whole = new_register(type);
    line("add.s64 {}, {}, {}", whole, sum, offset);
    return fmt::format("[{}]", whole);
}

void Function::write_access(Value value) {
    const Node& node = code_[value];
    const Region& region = code_.region_of(node);
    const std::string at = address(node), when = guard(value);
    std::vector<std::string> values, results;
    for (const Value in : std::span(node.in).subspan(3)) {
        values.push_back(held(in));
    }
    while (node.type != Type::none && results.size() < node.count) {
        results.push_back(name(value, results.size()));
    }
    const auto braced = [&](const std::vector<std::string>& parts) {
        return parts.size() == 1 ? parts[0] : fmt::format("{{{}}}", fmt::join(parts, ", "));
    };
    const std::string_view space = space_of(region);
    const bool is_volatile =
        (node.access.is_volatile || is_atomic(node.op)) && region.kind != thread;
    // The driver may move a load that is marked as constant before the wait for the last launch.
    const std::string how = fmt::format(
        "{}{}{}{}.b{}", is_volatile ? ".volatile" : "", space, region.kind == table ? ".nc" : "",
        node.count > 1 ? fmt::format(".v{}", node.count) : "", 8 * node.access.bytes);
    switch (node.op) {
    case Op::load:
    case Op::load_or:
    case Op::atomic_load: return line("{}ld{} {}, {}", when, how, braced(results), at);
    case Op::store:
    case Op::atomic_store: return line("{}st{} {}, {}", when, how, at, braced(values));
    case Op::start_copy:
        return line("{}cp.async.{}.shared.global [{}], {}, {}{}", when,
                    node.count == 4 ? "cg" : "ca", values[0], at, 4 * node.count,
                    code_.is_constant(node.in[4], 0) ? "" : ", " + values[1]);
    case Op::load_tiles:
    case Op::load_tiles_turned:
        return line("{}ldmatrix.sync.aligned.m8n8.x{}{}.shared.b16 {}, {}", when, node.count,
                    node.op == Op::load_tiles ? "" : ".trans", braced(results), at);
    default:
        if (node.access.bytes > 2) {
            return line("{}atom{}.{} {}, {}, {}", when, space, atomic_of(node), results[0], at,
                        fmt::join(values, ", "));
        }
        line("cvt.u16.u32 %h1, {}", values[0]);
        line("cvt.u16.u32 %h2, {}", values[1]);
        line("{}atom{}.cas.b16 %h0, {}, %h1, %h2", when, space, at);
        line("{}cvt.u32.u16 {}, %h0", when, results[0]);
    }
}

} // namespace kernlet::compiler::write::ptx
