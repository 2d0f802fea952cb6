#include "compiler/write/llvm/function.hpp"

namespace kernlet::compiler::write::llvm {
namespace {

/// Empty unless it is one instruction on two operands.
std::string_view instruction_of(Op op, bool real) {
    switch (op) {
    case Op::add: return real ? "fadd contract" : "add";
    case Op::subtract: return real ? "fsub contract" : "sub";
    case Op::multiply: return real ? "fmul contract" : "mul";
    case Op::rounded_product: return "fmul";
    case Op::divide: return real ? "fdiv" : "udiv";
    case Op::divide_signed: return "sdiv";
    case Op::remainder: return "urem";
    case Op::remainder_signed: return "srem";
    case Op::bit_and: return "and";
    case Op::bit_or: return "or";
    case Op::bit_xor: return "xor";
    case Op::shift_left: return "shl";
    case Op::shift_right: return "lshr";
    case Op::shift_right_signed: return "ashr";
    case Op::equal: return real ? "fcmp oeq" : "icmp eq";
    case Op::less: return real ? "fcmp olt" : "icmp ult";
    case Op::less_signed: return "icmp slt";
    case Op::less_equal: return "fcmp ole";
    default: return "";
    }
}

/// Empty unless it is one of LLVM's functions on its own operands.
std::string_view intrinsic_of(Op op, bool real) {
    switch (op) {
    case Op::absolute: return "fabs";
    case Op::minimum: return real ? "" : "umin";
    case Op::maximum: return real ? "" : "umax";
    case Op::minimum_signed: return "smin";
    case Op::maximum_signed: return "smax";
    case Op::count_bits: return "ctpop";
    case Op::leading_zeros: return "ctlz";
    case Op::reverse_bits: return "bitreverse";
    case Op::floor: return "floor";
    case Op::ceil: return "ceil";
    case Op::rint: return "nearbyint";
    case Op::trunc: return "trunc";
    case Op::sqrt:
    case Op::rsqrt: return "sqrt";
    case Op::fma: return "fmuladd";
    case Op::fused: return "fma";
    default: return "";
    }
}

/// A constant, or that in each lane.
std::string constant_in_lanes(std::string_view type, std::string_view number, std::uint32_t lanes) {
    return lanes == 1 ? std::string(number) : fmt::format("splat ({} {})", type, number);
}

} // namespace

std::string Function::write_pure(const Node& node, std::uint32_t lanes) {
    const Type scalar = code_[node.in.back()].type;
    const bool real = is_float(scalar);
    const std::string type = type_name(scalar, lanes), mask = bits_type(lanes);
    if (node.op == Op::select) {
        const std::string if_true = typed(node.in[1], lanes), if_false = typed(node.in[2], lanes);
        const std::uint32_t choices = lanes_of(node.in[0]);
        return make("select {} {}, {}, {}", bits_type(choices), as_bits(node.in[0], choices),
                    if_true, if_false);
    }
    std::vector<std::string> x;
    std::ranges::transform(node.in, std::back_inserter(x),
                           [&](Value in) { return spread(in, lanes); });
    const auto number = [&](std::string_view text) {
        return constant_in_lanes(type_name(scalar), text, lanes);
    };
    if (const std::string_view instruction = instruction_of(node.op, real); !instruction.empty()) {
        const std::string result = make("{} {} {}, {}", instruction, type, x[0], x[1]);
        return node.type == scalar ? result : from_bits(result, lanes);
    }
    if (const std::string_view function = intrinsic_of(node.op, real); !function.empty()) {
        std::vector<std::pair<std::string, std::string>> arguments;
        std::ranges::transform(x, std::back_inserter(arguments),
                               [&](const auto& each) { return std::pair(type, each); });
        if (node.op == Op::leading_zeros) {
            arguments.emplace_back("i1", "false");
        }
        std::string result =
            intrinsic(type,
                      fmt::format("{}.{}{}{}", function, lanes > 1 ? fmt::format("v{}", lanes) : "",
                                  real ? 'f' : 'i', width_of(scalar)),
                      arguments);
        if (node.op != Op::rsqrt) {
            return result;
        }
        const bool guesses = module_.has_bit_masks && scalar == Type::f32 && lanes >= 16;
        const std::string inverse =
            make("fdiv{} {} {}, {}", guesses ? " arcp" : "", type, number("1.0"), result);
        return guesses ? refine_inverse_root(x[0], inverse, lanes) : inverse;
    }
    switch (node.op) {
    case Op::logical_not:
        return make(
            "xor {} {}, {}", type, x[0],
            constant_in_lanes(lanes == 1 || module_.has_bit_masks ? "i1" : "i32", "-1", lanes));
    case Op::negate: return make("fneg {} {}", type, x[0]);
    case Op::quick_reciprocal: return make("fdiv {} {}, {}", type, number("1.0"), x[0]);
    case Op::minimum:
    case Op::maximum: {
        const std::string wins =
            make("fcmp {} {} {}, {}", node.op == Op::minimum ? "olt" : "ogt", type, x[1], x[0]);
        const std::string best =
            make("select {0} {1}, {2} {3}, {2} {4}", mask, wins, type, x[1], x[0]);
        return make("select {0} {1}, {2} {3}, {2} {4}", mask,
                    make("fcmp ord {0} {1}, {1}", type, x[0]), type, best, x[1]);
    }
    case Op::high_product: {
        const std::string twice = fmt::format("i{}", 2 * width_of(scalar)),
                          wide = in_lanes(twice, lanes);
        const std::string a = make("zext {} {} to {}", type, x[0], wide),
                          b = make("zext {} {} to {}", type, x[1], wide);
        const std::string product = make("mul {} {}, {}", wide, a, b);
        return make("trunc {} {} to {}", wide,
                    make("lshr {} {}, {}", wide, product,
                         constant_in_lanes(twice, fmt::to_string(width_of(scalar)), lanes)),
                    type);
    }
    case Op::dot_signed:
    case Op::dot_unsigned:
    case Op::dot_mixed: return write_dot(node.op, lanes, x[0], x[1]);
    default: return write_conversion(node, lanes, x[0]);
    }
}

/// AVX-512 guesses 14 bits far sooner than it divides. A step of Newton's method brings them to
/// about an ulp. For zero and infinity the guess is exact, and the error is not a number.
std::string Function::refine_inverse_root(const std::string& x, const std::string& guess,
                                          std::uint32_t lanes) {
    const std::string type = type_name(Type::f32, lanes),
                      half = constant_in_lanes("float", "0.5", lanes);
    const auto fused = [&](const std::string& a, const std::string& b, const std::string& c) {
        return intrinsic(type, fmt::format("fma.v{}f32", lanes), {{type, a}, {type, b}, {type, c}});
    };
    const std::string root = make("fmul {} {}, {}", type, x, guess);
    const std::string error =
        fused(root, make("fneg {} {}", type, guess), constant_in_lanes("float", "1.0", lanes));
    const std::string better = fused(error, make("fmul {} {}, {}", type, guess, half), guess);
    return make("select {0} {1}, {2} {3}, {2} {4}", bits_type(lanes),
                make("fcmp ord {0} {1}, {1}", type, error), type, better, guess);
}

std::string Function::write_conversion(const Node& node, std::uint32_t lanes,
                                       const std::string& x) {
    const Type source = code_[node.in[0]].type;
    const std::string from = type_name(source, lanes), to = type_name(node.type, lanes);
    const std::string shorts = in_lanes("i16", lanes), halves = in_lanes("half", lanes);
    const auto cast = [&](std::string_view how, const std::string& a, const std::string& value,
                          const std::string& b) {
        return make("{} {} {} to {}", how, a, value, b);
    };
    const bool is_signed = node.op == Op::convert_signed,
               widens = width_of(node.type) > width_of(source);
    switch (node.op) {
    case Op::bitcast: return cast("bitcast", from, x, to);
    case Op::to_half:
        return cast("zext", shorts,
                    cast("bitcast", halves, cast("fptrunc", from, x, halves), shorts), to);
    case Op::from_half:
        return cast("fpext", halves,
                    cast("bitcast", shorts, cast("trunc", from, x, shorts), halves), to);
    case Op::chop:
    case Op::chop_signed:
        return make("freeze {} {}", to,
                    cast(node.op == Op::chop ? "fptoui" : "fptosi", from, x, to));
    default:
        return cast(is_float(source)      ? (widens ? "fpext" : "fptrunc")
                    : is_float(node.type) ? (is_signed ? "sitofp" : "uitofp")
                    : widens              ? (is_signed ? "sext" : "zext")
                                          : "trunc",
                    from, x, to);
    }
}

/// The even bytes and then the odd ones, as 16-bit numbers whose neighbouring products are added:
/// processors have an instruction for that.
std::string Function::write_dot(Op op, std::uint32_t lanes, const std::string& a,
                                const std::string& b) {
    const std::string words = fmt::format("<{} x i32>", lanes), shorts = in_lanes("i16", 2 * lanes),
                      wide = in_lanes("i32", 2 * lanes);
    const auto bytes = [&](const std::string& x, bool odd, bool is_signed) {
        std::string both = make("bitcast {} {} to {}", type_name(Type::u32, lanes), x, shorts);
        both = odd ? both : make("shl {} {}, splat (i16 8)", shorts, both);
        return make("sext {} {} to {}", shorts,
                    make("{} {} {}, splat (i16 8)", is_signed ? "ashr" : "lshr", shorts, both),
                    wide);
    };
    std::string sums[2];
    for (const int odd : {0, 1}) {
        const std::string left = bytes(a, odd, op != Op::dot_unsigned);
        const std::string products =
            make("mul {} {}, {}", wide, left, bytes(b, odd, op == Op::dot_signed));
        std::vector<std::uint32_t> firsts, seconds;
        for (std::uint32_t i = 0; i < lanes; ++i) {
            firsts.push_back(2 * i);
            seconds.push_back(2 * i + 1);
        }
        const std::string first = shuffled(wide, products, "poison", firsts);
        sums[odd] =
            make("add {} {}, {}", words, first, shuffled(wide, products, "poison", seconds));
    }
    return make("bitcast {} {} to {}", words, make("add {} {}, {}", words, sums[0], sums[1]),
                type_name(Type::u32, lanes));
}

std::string Function::write_on_vector(const Node& node) {
    const std::uint32_t lanes = code_.lanes;
    if (node.op == Op::lane && lanes_of(node.in[0]) == 1) {
        return name(node.in[0]);
    }
    const bool is_mask = code_[node.in[0]].type == Type::boolean;
    const std::string type = is_mask ? bits_type(lanes) : type_name(code_[node.in[0]].type, lanes);
    const std::string x = is_mask ? as_bits(node.in[0], lanes) : spread(node.in[0], lanes);
    const auto whole = [&](const std::string& vector) {
        return is_mask ? from_bits(vector, lanes) : vector;
    };
    std::vector<std::uint32_t> numbers;
    switch (node.op) {
    case Op::ramp:
        for (std::uint32_t i = 0; i < lanes; ++i) {
            numbers.push_back(i * code_[node.in[1]].bits);
        }
        return make("add {} {}, <i32 {}>", type, x, fmt::join(numbers, ", i32 "));
    case Op::lane: return make("extractelement {} {}, i32 {}", type, x, name(node.in[1]));
    case Op::with_lane:
        return whole(make("insertelement {} {}, {}, i32 {}", type, x, typed(node.in[2], 1),
                          name(node.in[1])));
    case Op::permute:
        std::transform(node.in.begin() + 1, node.in.end(), std::back_inserter(numbers),
                       [&](Value in) { return code_[in].bits; });
        return whole(shuffled(type, x, "poison", numbers));
    default:
        const std::string bits = make("bitcast {} {} to i{}", type, x, lanes);
        return lanes == 32 ? bits : make("zext i{} {} to i32", lanes, bits);
    }
}

} // namespace kernlet::compiler::write::llvm
