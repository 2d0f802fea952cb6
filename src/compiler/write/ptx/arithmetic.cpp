// Arithmetic, and what the lanes of a warp do together.

#include "compiler/write/ptx/function.hpp"

namespace kernlet::compiler::write::ptx {
namespace {

/// The operations that are one instruction on their own operands. In it, {t} is the first operand's
/// type, {s} that type with a sign, and {b} its plain bits.
std::string_view instruction_of(Op op, Type type) {
    const bool real = is_float(type);
    switch (op) {
    case Op::add: return "add.{t}";
    case Op::subtract: return "sub.{t}";
    case Op::multiply: return real ? "mul.{t}" : "mul.lo.{t}";
    case Op::divide: return real ? "div.rn.{t}" : "div.{t}";
    case Op::divide_signed: return "div.{s}";
    case Op::remainder: return "rem.{t}";
    case Op::remainder_signed: return "rem.{s}";
    case Op::bit_and: return "and.{b}";
    case Op::bit_or: return "or.{b}";
    case Op::bit_xor: return "xor.{b}";
    case Op::shift_left: return "shl.{b}";
    case Op::shift_right: return "shr.{t}";
    case Op::shift_right_signed: return "shr.{s}";
    case Op::equal: return "setp.eq.{t}";
    case Op::less: return "setp.lt.{t}";
    case Op::less_signed: return "setp.lt.{s}";
    case Op::less_equal: return "setp.le.{t}";
    case Op::logical_not: return "not.pred";
    case Op::bitcast: return "mov.{b}";
    case Op::negate: return "neg.{t}";
    case Op::absolute: return "abs.{t}";
    case Op::minimum: return "min.{t}";
    case Op::maximum: return "max.{t}";
    case Op::minimum_signed: return "min.{s}";
    case Op::maximum_signed: return "max.{s}";
    case Op::high_product: return "mul.hi.{t}";
    case Op::count_bits: return "popc.{b}";
    case Op::leading_zeros: return "clz.{b}";
    case Op::reverse_bits: return "brev.{b}";
    case Op::dot_signed: return "dp4a.s32.s32";
    case Op::dot_unsigned: return "dp4a.u32.u32";
    case Op::dot_mixed: return "dp4a.s32.u32";
    case Op::floor: return "cvt.rmi.{t}.{t}";
    case Op::ceil: return "cvt.rpi.{t}.{t}";
    case Op::rint: return "cvt.rni.{t}.{t}";
    case Op::trunc: return "cvt.rzi.{t}.{t}";
    case Op::sqrt: return "sqrt.rn.{t}";
    case Op::rsqrt: return type == Type::f32 ? "rsqrt.approx.ftz.f32" : "rsqrt.approx.f64";
    case Op::fma:
    case Op::fused: return "fma.rn.{t}";
    case Op::rounded_product: return "mul.rn.{t}";
    case Op::quick_reciprocal: return "rcp.approx.ftz.f32";
    case Op::quick_exp2: return "ex2.approx.ftz.f32";
    case Op::quick_log2: return "lg2.approx.ftz.f32";
    case Op::quick_sin: return "sin.approx.ftz.f32";
    case Op::quick_cos: return "cos.approx.ftz.f32";
    default: return "";
    }
}

std::string with_sign(Type type) { return fmt::format("s{}", width_of(type)); }

std::string_view product_of(Op op) {
    switch (op) {
    case Op::matrix_f16: return "m16n8k16.row.col.f32.f16.f16.f32";
    case Op::matrix_f16_short: return "m16n8k16.row.col.f16.f16.f16.f16";
    case Op::matrix_f16_half: return "m16n8k8.row.col.f32.f16.f16.f32";
    case Op::matrix_bf16: return "m16n8k16.row.col.f32.bf16.bf16.f32";
    case Op::matrix_tf32: return "m16n8k8.row.col.f32.tf32.tf32.f32";
    case Op::matrix_f64: return "m16n8k4.row.col.f64.f64.f64.f64";
    case Op::matrix_f64_half: return "m8n8k4.row.col.f64.f64.f64.f64";
    case Op::matrix_s8: return "m16n8k32.row.col.s32.s8.s8.s32";
    default: return "m16n8k32.row.col.s32.u8.u8.s32";
    }
}

} // namespace

void Function::write_pure(Value value) {
    const Node& node = code_[value];
    if (node.op == Op::extract) {
        return;
    }
    const Type type = code_[node.in[0]].type;
    const std::string result = name(value);
    std::vector<std::string> x;
    std::ranges::transform(node.in, std::back_inserter(x), [&](Value in) { return name(in); });
    if (node.op == Op::select && node.type == Type::boolean) {
        line("mov.pred {}, {}", result, x[2]);
        return line("@{} mov.pred {}, {}", x[0], result, x[1]);
    }
    if (node.op == Op::select) {
        return line("selp.{} {}, {}, {}, {}", suffix(node.type), result, x[1], x[2], x[0]);
    }
    const auto is_word = [&](Value in) {
        const Node& from = code_[in];
        return from.op == Op::constant
                   ? from.bits >> 32 == 0
                   : from.op == Op::convert && code_[from.in[0]].type == Type::u32;
    };
    if (node.op == Op::multiply && type == Type::u64 && std::ranges::all_of(node.in, is_word)) {
        return line("mul.wide.u32 {}, {}", result, listed(node.in, [&](Value in) {
                        return name(code_[in].op == Op::constant ? in : code_[in].in[0]);
                    }));
    }
    const std::string_view pattern = instruction_of(node.op, type);
    if (pattern.empty()) {
        return write_conversion(value);
    }
    // Amounts and counts of bits have 32 bits, whatever the number has.
    const bool counts =
        type == Type::u64 && (node.op == Op::count_bits || node.op == Op::leading_zeros);
    if (type == Type::u64 && node.op >= Op::shift_left && node.op <= Op::shift_right_signed &&
        code_[node.in[1]].op != Op::constant) {
        x[1] = new_register(Type::u32);
        line("cvt.u32.u64 {}, {}", x[1], name(node.in[1]));
    } else if (node.op >= Op::dot_signed && node.op <= Op::dot_mixed) {
        x.emplace_back("0");
    }
    const std::string target = counts ? new_register(Type::u32) : result;
    line("{} {}, {}",
         fmt::format(
             fmt::runtime(pattern), fmt::arg("t", suffix(type)), fmt::arg("s", with_sign(type)),
             fmt::arg("b", type == Type::boolean ? "pred" : fmt::format("b{}", width_of(type)))),
         target, fmt::join(x, ", "));
    if (counts) {
        line("cvt.u64.u32 {}, {}", result, target);
    }
}

void Function::write_conversion(Value value) {
    const Node& node = code_[value];
    const Type from = code_[node.in[0]].type, to = node.type;
    const std::string result = name(value), x = held(node.in[0]);
    const std::string_view rounding =
        is_float(to) && (!is_float(from) || to == Type::f32) ? ".rn" : "";
    switch (node.op) {
    case Op::to_half: line("cvt.rn.f16.f32 %h0, {}", x); return line("cvt.u32.u16 {}, %h0", result);
    case Op::to_halves: return line("cvt.rn.f16x2.f32 {}, {}, {}", result, held(node.in[1]), x);
    case Op::from_half: line("cvt.u16.u32 %h0, {}", x); return line("cvt.f32.f16 {}, %h0", result);
    case Op::chop: return line("cvt.rzi.{}.{} {}, {}", suffix(to), suffix(from), result, x);
    case Op::chop_signed:
        return line("cvt.rzi.{}.{} {}, {}", with_sign(to), suffix(from), result, x);
    case Op::convert_signed:
        return line("cvt{}.{}.{} {}, {}", rounding,
                    is_float(to) ? std::string(suffix(to)) : with_sign(to), with_sign(from), result,
                    x);
    default: return line("cvt{}.{}.{} {}, {}", rounding, suffix(to), suffix(from), result, x);
    }
}

void Function::write_among_lanes(Value value) {
    const Node& node = code_[value];
    const auto operands = [&](std::size_t first, std::size_t count) {
        return listed(std::span(node.in).subspan(first, count), [&](Value in) { return held(in); });
    };
    const auto active = [&] {
        std::string mask = new_register(Type::u32);
        line("activemask.b32 {}", mask);
        return mask;
    };
    const auto shuffle = [&](std::string_view mode, const std::string& mask, Value moved,
                             Value lane) {
        const auto word = [&](const std::string& to, const std::string& from) {
            line("shfl.sync.{}.b32 {}, {}, {}, 31, {}", mode, to, from, name(lane), mask);
        };
        if (width_of(node.type) == 32) {
            return word(name(value), held(moved));
        }
        const std::string low = new_register(Type::u32), high = new_register(Type::u32);
        line("mov.b64 {{{}, {}}}, {}", low, high, held(moved));
        word(low, low);
        word(high, high);
        line("mov.b64 {}, {{{}, {}}}", name(value), low, high);
    };
    switch (node.op) {
    case Op::active_lanes: return line("activemask.b32 {}", name(value));
    case Op::ballot:
        return line("vote.sync.ballot.b32 {}, {}, {}", name(value), name(node.in[0]), active());
    case Op::shuffle_among: return shuffle("idx", name(node.in[0]), node.in[1], node.in[2]);
    case Op::shuffle_xor: return shuffle("bfly", "0xffffffff", node.in[0], node.in[1]);
    case Op::lane_barrier: return line("bar.warp.sync {}", active());
    case Op::group_fence: return line("membar.cta");
    case Op::device_fence: return line("membar.gl");
    case Op::meet: return line("barrier.red.or.pred {}, 0, {}", name(value), name(node.in[0]));
    case Op::overlap:
        line("@!{} bra after{}", name(node.in[0]), value);
        line("griddepcontrol.launch_dependents");
        line("griddepcontrol.wait");
        return append(text_, "after{}:\n", value);
    default:
        const std::size_t both = node.in.size() - node.count, b = (both + 1) / 3;
        std::vector<std::string> results;
        while (results.size() < node.count) {
            results.push_back(name(value, results.size()));
        }
        const std::string left = operands(0, both - b), right = operands(both - b, b);
        line("mma.sync.aligned.{} {{{}}}, {{{}}}, {{{}}}, {{{}}}", product_of(node.op),
             fmt::join(results, ", "), left, right, operands(both, node.count));
    }
}

} // namespace kernlet::compiler::write::ptx
