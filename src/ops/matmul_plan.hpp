#pragma once

#include "ops/common.hpp"
#include "ops/matmul_product.hpp"

#include <cstddef>
#include <cstdint>

namespace kernlet::ops {

/// Each is a file in kernels/, whose name is "matmul_" and this.
enum class Method : std::uint8_t { plain, dots, rows, stream, blocks, tensor, tiles, panels };

/// The kernel that suits a product, and how it is set.
struct MatmulPlan {
    /// What was asked for, or its transpose.
    Product product;
    Method method;
    Defines defines{};
    /// The block of c that a group makes. For `dots` it is a subgroup's.
    std::size_t height = 1, width = 1;
    /// The steps along k that a group takes.
    std::size_t run = 1;

    std::size_t parts() const { return std::max<std::size_t>(divide_up(product.k(), run), 1); }
    std::size_t blocks() const {
        return product.matrices() * divide_up(product.m(), height) * divide_up(product.n(), width);
    }
};

/// The threads in a subgroup of `tensor`.
inline constexpr std::uint32_t tensor_lanes = 32;

/// Subgroups in a group of `dots`.
constexpr std::size_t dots_subgroups(DeviceKind kind) { return kind == DeviceKind::cpu ? 1 : 2; }
/// The block of a that `panels` reads at a time: as many rows as leave their sums in registers.
constexpr std::size_t strip_rows(Scalar scalar) { return scalar == Scalar::float64 ? 3 : 6; }
constexpr std::size_t strip_steps = 16;

MatmulPlan plan_matmul(const Product& product);

} // namespace kernlet::ops
