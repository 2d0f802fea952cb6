#pragma once

#include <kernlet/device.hpp>

#include <cstddef>

namespace kernlet::ops {

/// The kernel that suits a product. Its bindings are those of kernels/matmul_params.wgsl.
struct MatmulPlan {
    Kernel kernel;
    Grid grid;
    /// The most steps along k in one launch.
    std::size_t run;
};

/// For a stack of products of m x k by k x n.
MatmulPlan plan_matmul(const Device& device, std::size_t matrices, std::size_t m, std::size_t k,
                       std::size_t n);

} // namespace kernlet::ops
