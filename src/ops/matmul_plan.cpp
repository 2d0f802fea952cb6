#include "ops/matmul_plan.hpp"

#include "core/round_up.hpp"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

namespace kernlet::ops {
namespace {

/// A result with at most so many rows is limited by reading b, and gets no tiles.
constexpr std::size_t thin = 8;
/// Threads that keep a large GPU's memory busy, and groups that occupy a large processor.
constexpr std::size_t gpu_threads = std::size_t{1} << 17;
constexpr std::size_t cpu_groups = 32;

Defines numbers(std::initializer_list<std::pair<const char*, std::size_t>> values) {
    Defines defines;
    for (const auto& [name, value] : values) {
        defines.emplace(name, std::to_string(value));
    }
    return defines;
}

/// How k may be cut: into runs that are a multiple of `unit` steps, and at least `least` units.
struct Runs {
    std::size_t unit, least;
    /// The blocks that keep the device busy.
    std::size_t wanted;
};

MatmulPlan with_runs(MatmulPlan plan, const Runs& runs) {
    const std::size_t units = divide_up(plan.product.k(), runs.unit);
    const std::size_t parts =
        std::max<std::size_t>(std::min(runs.wanted / plan.blocks(), units / runs.least), 1);
    // Software Vulkan stops a thread after 65,535 rounds of all its loops. Short sums also round
    // less.
    const std::size_t most = plan.product.device().kind() == DeviceKind::software ? 128 : 4096;
    plan.run = std::min(divide_up(units, parts), most) * runs.unit;
    return plan;
}

MatmulPlan plan_dots(const Product& product) {
    const Device device = product.device();
    const bool cpu = device.kind() == DeviceKind::cpu;
    const std::size_t lanes =
        device.features().contains("subgroups") && product.scalar() != Scalar::float64
            ? device.limits().subgroup_size
            : 1;
    const std::size_t rows = std::bit_ceil(product.m());
    // More columns share each load from a, but leave fewer subgroups. And a processor fetches ahead
    // best if it reads columns that share a page one after the other.
    const bool in_one_stream = cpu && rows == 1 && product.k() * size_of(product.scalar()) <= 4096;
    const std::size_t columns = product.n() < 64 || in_one_stream ? 1 : cpu || rows == 1 ? 2 : 4;
    const std::size_t turns = in_one_stream && product.n() >= 16 * cpu_groups ? 16 : 1;
    const std::size_t unroll = cpu ? 1 : std::max<std::size_t>(4 / std::max(rows, columns), 1);
    const Defines defines = numbers({{"THREADS", lanes * dots_subgroups(device.kind())},
                                     {"LANES", lanes},
                                     {"ROWS", rows},
                                     {"COLUMNS", columns},
                                     {"TURNS", turns},
                                     {"UNROLL", unroll}});
    const std::size_t unit = 4 * lanes * unroll;
    return with_runs({product, Method::dots, defines, rows, columns * turns},
                     cpu ? Runs{unit, 256, cpu_groups} : Runs{unit, 4, gpu_threads / lanes});
}

MatmulPlan plan_rows(const Product& product) {
    const std::size_t threads = group_threads(product.device());
    const std::size_t lanes = product.n() < 2048 ? 8 : 32;
    const std::size_t teams = threads / lanes;
    const std::size_t rows = std::bit_ceil(product.m());
    // Narrow elements need more loads under way.
    const bool deep = rows == 1 && size_of(product.scalar()) == 2;
    const std::size_t unroll = deep ? 16 : rows <= 2 ? 8 : 4;
    const Defines defines =
        numbers({{"LANES", lanes}, {"TEAMS", teams}, {"ROWS", rows}, {"UNROLL", unroll}});
    return with_runs({product, Method::rows, defines, rows, 4 * lanes},
                     {teams * unroll, 2, (deep ? 1 : 2) * gpu_threads / threads});
}

MatmulPlan plan_stream(const Product& product) {
    const std::size_t rows = std::bit_ceil(product.m());
    // A group that took two vectors would sweep b twice, and skip every other cache line each time.
    constexpr std::size_t lanes = 16;
    const std::size_t columns = (rows == 1 ? 512 : 256) / size_of(product.sum_scalar());
    const std::size_t unroll = rows == 1 ? 8 : 4;
    const Defines defines =
        numbers({{"LANES", lanes}, {"ROWS", rows}, {"COLUMNS", columns}, {"UNROLL", unroll}});
    return with_runs({product, Method::stream, defines, rows, columns * lanes},
                     {unroll, 16, cpu_groups});
}

MatmulPlan plan_panels(const Product& product) {
    constexpr std::size_t lanes = 32;
    const std::size_t rows = strip_rows(product.scalar());
    const std::size_t strips = 32;
    const std::size_t blocks = 64 / size_of(product.sum_scalar());
    const Defines defines = numbers({{"LANES", lanes},
                                     {"ROWS", rows},
                                     {"STRIPS", strips},
                                     {"STEPS", strip_steps},
                                     {"BLOCKS", blocks}});
    return with_runs({product, Method::panels, defines, strips * rows, lanes},
                     {blocks * strip_steps, 4, cpu_groups});
}

/// Of tiles from the largest down, the first that fits the device, wastes few rows, and of which
/// the product has enough. Larger ones do more for each load. Each counts once for each of its
/// `runs`.
template <class Tile>
const Tile& choose(const Product& product, std::span<const Tile> tiles, std::size_t runs = 1) {
    const Limits limits = product.device().limits();
    for (const Tile& tile : tiles.first(tiles.size() - 1)) {
        const std::size_t count = runs * product.matrices() *
                                  divide_up(product.m(), tile.height()) *
                                  divide_up(product.n(), tile.width());
        if (tile.bytes(product) <= limits.max_group_memory &&
            tile.threads() <= limits.max_group_threads && 2 * product.m() > tile.height() &&
            2 * product.n() > tile.width() && count >= tile.least) {
            return tile;
        }
    }
    return tiles.back();
}

/// See matmul_blocks.wgsl.
struct Tile {
    std::size_t down, across, row_quads, column_quads, depth;
    /// The fewest tiles for which it pays, and the count that fills a GPU.
    std::size_t least, wanted;

    std::size_t height() const { return 4 * down * row_quads; }
    std::size_t width() const { return 4 * across * column_quads; }
    std::size_t threads() const { return down * across; }
    std::size_t bytes(const Product& product) const {
        return 2 * depth * (height() + width() + 8) * size_of(product.sum_scalar());
    }
};

MatmulPlan plan_blocks(const Product& product) {
    static constexpr Tile tiles[] = {
        {8, 16, 4, 2, 8, 200, 256}, {16, 16, 2, 2, 16, 32, 128}, {8, 8, 2, 2, 8, 16, 1024},
        {8, 16, 1, 2, 16, 8, 512},  {4, 8, 1, 1, 8, 0, 2048},
    };
    // The first two would not leave float64 sums in registers.
    const Tile& tile = choose(
        product, std::span<const Tile>(tiles).subspan(product.scalar() == Scalar::float64 ? 2 : 0));
    const Defines defines = numbers({{"DOWN", tile.down},
                                     {"ACROSS", tile.across},
                                     {"ROW_QUADS", tile.row_quads},
                                     {"COLUMN_QUADS", tile.column_quads},
                                     {"DEPTH", tile.depth}});
    return with_runs({product, Method::blocks, defines, tile.height(), tile.width()},
                     {tile.depth, 128 / tile.depth, tile.wanted});
}

/// See matmul_tensor.comp.
struct TensorTile {
    std::size_t down, across, rows, columns, depth, slabs;
    std::size_t least, wanted;

    std::size_t height() const { return 16 * down * rows; }
    std::size_t width() const { return 16 * across * columns; }
    std::size_t threads() const { return tensor_lanes * down * across; }
    std::size_t bytes(const Product& product) const {
        const auto slab = [&](std::size_t side, bool along_k) {
            return side * depth + 8 * (along_k ? side : depth);
        };
        return 2 * slabs *
               (slab(height(), product.a_along_k()) + slab(width(), product.b_along_k()));
    }
};

bool has_tensor_cores(const Product& product) {
    const Device device = product.device();
    const auto& shapes = device.matrix_shapes();
    const Limits& limits = device.limits();
    const bool one_size = limits.min_subgroup_size == limits.max_subgroup_size;
    return limits.min_subgroup_size <= tensor_lanes && limits.max_subgroup_size >= tensor_lanes &&
           (one_size || device.features().contains("subgroup_size_control")) &&
           size_of(product.scalar()) == 2 &&
           std::ranges::count(shapes, MatrixShape{16, 16, 16, product.scalar(), Scalar::float32}) !=
               0;
}

MatmulPlan plan_tensor(const Product& product) {
    static constexpr TensorTile tiles[] = {
        {2, 4, 4, 4, 64, 2, 128, 128}, {2, 2, 4, 4, 32, 1, 128, 256}, {2, 2, 2, 2, 64, 1, 8, 256},
        {1, 4, 2, 2, 64, 2, 1, 256},   {2, 2, 1, 1, 64, 1, 0, 512},
    };
    const TensorTile& tile = choose(product, std::span<const TensorTile>(tiles),
                                    std::max<std::size_t>(product.k() / 2048, 1));
    const Defines defines = numbers({{"DOWN", tile.down},
                                     {"ACROSS", tile.across},
                                     {"ROWS", tile.rows},
                                     {"COLUMNS", tile.columns},
                                     {"DEPTH", tile.depth},
                                     {"SLABS", tile.slabs}});
    return with_runs({product, Method::tensor, defines, tile.height(), tile.width()},
                     {tile.depth, 256 / tile.depth, tile.wanted});
}

/// See matmul_tiles.comp.
struct GroupTile {
    std::size_t rows, columns, depth, group;
    std::size_t least, wanted;

    std::size_t height() const { return rows; }
    std::size_t width() const { return columns; }
    std::size_t threads() const { return group; }
    /// One stage of a and b, or what c passes through.
    std::size_t bytes(const Product& product) const {
        return std::max((rows + columns) * (depth + 8) * size_of(product.scalar()),
                        size_of(product.scalar()) == 2 ? (rows + 8) * (columns + 8) * 2 : 0);
    }
};

/// NVIDIA's Vulkan driver makes slower code of tiles than of matmul_tensor.comp, and float32 has no
/// tensor cores to gain from.
bool tiles_pay(const Product& product) {
    return product.device().backend() == "cuda" && product.scalar() != Scalar::float32;
}

MatmulPlan plan_tiles(const Product& product) {
    static constexpr GroupTile narrow[] = {
        {128, 256, 64, 256, 128, 128}, {128, 128, 64, 128, 128, 256}, {64, 128, 64, 128, 32, 128},
        {64, 64, 64, 128, 8, 256},     {32, 128, 64, 128, 1, 256},    {32, 32, 64, 128, 0, 512},
    };
    static constexpr GroupTile wide[] = {
        {64, 128, 16, 128, 128, 256},
        {64, 64, 16, 128, 16, 512},
        {32, 32, 16, 128, 0, 1024},
    };
    const GroupTile& tile =
        choose(product, size_of(product.scalar()) == 2 ? std::span<const GroupTile>(narrow) : wide,
               std::max<std::size_t>(product.k() / 2048, 1));
    const Defines defines = numbers({{"HEIGHT", tile.rows},
                                     {"WIDTH", tile.columns},
                                     {"DEPTH", tile.depth},
                                     {"THREADS", tile.group}});
    return with_runs({product, Method::tiles, defines, tile.rows, tile.columns},
                     {tile.depth, 256 / tile.depth, tile.wanted});
}

} // namespace

MatmulPlan plan_matmul(const Product& product) {
    const std::size_t side = std::min(product.m(), product.n());
    if (product.k() == 0 || (side <= thin && product.k() < 32)) {
        return {product, Method::plain, {}, 1, 1, std::max<std::size_t>(product.k(), 1)};
    }
    // The kernels for lopsided results expect few rows.
    const bool cpu = product.device().kind() == DeviceKind::cpu;
    const bool turn = product.n() < product.m() && side <= (cpu ? thin : 32);
    const Product turned = turn ? product.transposed() : product;
    if (side <= thin && (turned.b_along_k() || turned.n() < 16)) {
        return plan_dots(turned);
    }
    if (cpu) {
        return side <= 4 ? plan_stream(turned) : plan_panels(turned);
    }
    if (side <= thin) {
        return plan_rows(turned);
    }
    return tiles_pay(turned)          ? plan_tiles(turned)
           : has_tensor_cores(turned) ? plan_tensor(turned)
                                      : plan_blocks(turned);
}

} // namespace kernlet::ops
