#include "ops/matmul_launch.hpp"

#include "core/round_up.hpp"
#include "ops/kernels/matmul_params.h"

namespace kernlet::ops {
namespace {

struct Params {
#define FIELD(name) std::uint32_t name = 0;
    PARAMS(FIELD)
#undef FIELD
};

/// All that kernels index fits. A stride that does not belongs to an axis of length 1.
std::uint32_t word(std::size_t number) { return static_cast<std::uint32_t>(number); }

Params params_of(const Product& product, std::size_t parts, std::size_t run) {
    const auto& [a, b, c] = product;
    const std::size_t matrices = c.matrices.length / parts;
    return {word(matrices),
            word(product.m()),
            word(product.n()),
            word(product.k()),
            word(parts),
            word(run),
            word(a.rows.stride),
            word(a.columns.stride),
            word(a.matrices.stride),
            word(b.columns.stride),
            word(b.rows.stride),
            word(b.matrices.stride),
            word(c.rows.stride),
            word(c.columns.stride),
            word(c.matrices.stride),
            word(matrices * c.matrices.stride)};
}

const Kernel& kernel_for(const Product& product, const std::string& name, Defines defines) {
    switch (product.scalar()) {
    case Scalar::float16: defines.emplace("FLOAT16", "1"); break;
    case Scalar::bfloat16: defines.emplace("BFLOAT16", "1"); break;
    case Scalar::float64: defines.emplace("FLOAT64", "1"); break;
    default: defines.emplace("FLOAT32", "1");
    }
    if (product.c.memory.dtype() != product.scalar()) {
        defines.emplace("UNROUNDED", "1");
    }
    return name == "matmul_tensor" || name == "matmul_tiles"
               ? builtin(product.device(), name + ".comp", name, defines, tensor_lanes)
               : builtin(product.device(), name + ".wgsl", name, defines);
}

Grid grid_of(std::size_t x, std::size_t y = 1, std::size_t z = 1) {
    return groups(static_cast<std::int64_t>(x), static_cast<std::int64_t>(y),
                  static_cast<std::int64_t>(z));
}

/// A matrix that all products of a stack share counts once.
std::size_t distinct_matrices(const Stack& stack) {
    return stack.matrices.stride == 0 ? 1 : stack.matrices.length;
}

/// A copy of an operand that lies along its rows, which zeros fill up to whole packs.
Stack packed(const Stack& operand, std::size_t pack) {
    const std::size_t count = distinct_matrices(operand);
    const std::size_t columns = round_up(operand.columns.length, pack);
    Stack copy(operand.memory.device().empty({count, operand.rows.length, columns},
                                             operand.memory.dtype()));
    const Product move{operand, operand, copy};
    Params params = params_of(move, 1, 0);
    params.n = word(operand.columns.length);
    kernel_for(move, "matmul_copy", {})(grid_of(divide_up(copy.count() / 4, 128)), operand.bytes(),
                                        copy.bytes(), params);
    copy.matrices.length = operand.matrices.length;
    return copy;
}

/// The elements in 16 bytes.
std::size_t pack_of(const Stack& operand) { return 16 / operand.memory.dtype().size(); }

/// The operand, or a copy of it, which can be read in such packs along that axis.
Stack in_packs(const Stack& operand, Stack::AxisOf line) {
    if (operand.in_packs(line, pack_of(operand))) {
        return operand;
    }
    const std::size_t pack = std::max<std::size_t>(pack_of(operand), 4);
    return line == &Stack::columns ? packed(operand, pack)
                                   : packed(operand.transposed(), pack).transposed();
}

/// `a` as matmul_panels.wgsl reads it.
Buffer strips_of(const Product& product, const Params& params) {
    const std::size_t rows = strip_rows(product.scalar());
    const std::size_t blocks = divide_up(product.k(), strip_steps);
    const std::size_t strips = divide_up(product.m(), rows);
    const std::size_t matrices = distinct_matrices(product.a);
    Buffer result =
        product.device().empty({matrices, strips, blocks, rows, strip_steps}, product.sum_scalar());
    kernel_for({product.a, product.a, product.a}, "matmul_strips",
               {{"ROWS", std::to_string(rows)},
                {"STEPS", std::to_string(strip_steps)},
                {"A_ALONG_K", product.a_along_k() ? "1" : "0"}})(grid_of(blocks, strips, matrices),
                                                                 product.a.bytes(), result, params);
    return result;
}

/// The axis along which each operand lies.
Stack::AxisOf a_line(const Product& product) {
    return product.a_along_k() ? &Stack::columns : &Stack::rows;
}
Stack::AxisOf b_line(const Product& product) {
    return product.b_along_k() ? &Stack::rows : &Stack::columns;
}

} // namespace

void launch(const MatmulPlan& plan, Stack c) {
    Product product{plan.product.a, plan.product.b, c};
    const DeviceKind kind = product.device().kind();
    const std::size_t parts = plan.parts();
    const std::size_t matrices = plan.product.matrices();
    const std::size_t across = divide_up(product.n(), plan.width);
    const Grid tiles = grid_of(across, divide_up(product.m(), plan.height), matrices * parts);

    Defines defines = plan.defines;
    const auto define = [&](const char* name, bool wanted) {
        if (wanted) {
            defines.emplace(name, "1");
        }
    };
    const auto run = [&](const char* name, const Grid& grid, const Buffer& a) {
        Params params = params_of(product, parts, plan.run);
        // A packed copy may be longer.
        params.k = word(plan.product.k());
        kernel_for(product, name, std::move(defines))(grid, a, product.b.bytes(), c.bytes(),
                                                      params);
    };
    switch (plan.method) {
    case Method::plain:
        return run("matmul_plain", grid_of(divide_up(c.count(), 128)), product.a.bytes());
    case Method::dots:
        // Each subgroup reads all of a, so a copy of its few rows soon pays.
        if (!product.a_along_k() && product.b_along_k() && product.n() >= 64) {
            product.a = packed(product.a, 4);
        }
        define("STRIDED", !product.a_along_k() || !product.b_along_k());
        // A processor's lanes load neighbouring elements faster than neighbouring quads.
        define("QUADS", kind != DeviceKind::cpu && product.a.in_packs(&Stack::columns, 4) &&
                            product.b.in_packs(&Stack::rows, 4));
        return run("matmul_dots", grid_of(divide_up(plan.blocks() * parts, dots_subgroups(kind))),
                   product.a.bytes());
    case Method::rows:
        define("QUADS", product.b.in_packs(&Stack::columns, 4));
        return run("matmul_rows", grid_of(across, parts, matrices), product.a.bytes());
    case Method::stream:
        return run("matmul_stream", grid_of(across, parts, matrices), product.a.bytes());
    case Method::blocks:
        defines.emplace("A_ALONG_K", product.a_along_k() ? "1" : "0");
        defines.emplace("B_ALONG_K", product.b_along_k() ? "1" : "0");
        define("QUADS",
               product.a.in_packs(a_line(product), 4) && product.b.in_packs(b_line(product), 4));
        // The gaps between the rows of parts may be written too.
        c.columns.length = parts > 1 && c.rows.length > 1 ? c.rows.stride : c.columns.length;
        define("C_QUADS", c.in_packs(&Stack::columns, 4));
        return run("matmul_blocks", tiles, product.a.bytes());
    case Method::tensor:
    case Method::tiles:
        product.a = in_packs(product.a, a_line(product));
        product.b = in_packs(product.b, b_line(product));
        defines.emplace("A_ALONG_K", product.a_along_k() ? "1" : "0");
        defines.emplace("B_ALONG_K", product.b_along_k() ? "1" : "0");
        if (plan.method == Method::tensor) {
            define("C_PACKS", c.in_packs(&Stack::columns, 8));
        } else {
            defines.emplace("PACK", std::to_string(pack_of(product.a)));
            defines.emplace("C_BY_ROWS", c.columns.stride == 1 ? "1" : "0");
        }
        return run(plan.method == Method::tensor ? "matmul_tensor" : "matmul_tiles",
                   grid_of(divide_up(product.m(), plan.height), across, matrices * parts),
                   product.a.bytes());
    case Method::panels:
        defines.emplace("B_ALONG_K", product.b_along_k() ? "1" : "0");
        return run("matmul_panels", tiles, strips_of(product, params_of(product, parts, plan.run)));
    }
}

void add_parts(const Product& product, const Stack& parts) {
    const Device device = product.device();
    const Stack& c = product.c;
    Params params = params_of({parts, parts, c}, 1, 0);
    params.parts = word(parts.count() / c.count());

    // Many parts of a small result are shared among teams.
    const std::size_t threads =
        device.limits().max_group_size[1] >= 512 && device.limits().max_group_threads >= 512 ? 512
                                                                                             : 128;
    std::size_t teams = 1;
    if (device.kind() != DeviceKind::cpu && params.parts > 8) {
        teams = params.parts > 256 && c.count() < 256 ? threads : 8;
    }
    const std::size_t lanes = teams == 8 ? threads / teams : teams == 1 ? 128 : 1;
    Defines defines{{"LANES", std::to_string(lanes)}, {"TEAMS", std::to_string(teams)}};
    if (c.span() == c.count() && (c.columns.stride == 1 || c.columns.length == 1)) {
        defines.emplace("DENSE", "1");
    }
    if (parts.span() != parts.count()) {
        defines.emplace("GAPS", "1");
    }
    kernel_for(product, "matmul_sum", std::move(defines))(grid_of(divide_up(c.count(), lanes)),
                                                          parts.bytes(), c.bytes(), params);
}

} // namespace kernlet::ops
