// Multiplies a matrix of GGUF's Q4_0 or Q8_0 blocks by a vector, as a language model's layers do,
// and checks the result on the host.
#include <kernlet/kernlet.hpp>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <random>
#include <string>
#include <vector>

namespace {

constexpr std::uint32_t rows = 203;
constexpr std::uint32_t columns = 1088;
constexpr std::uint32_t rows_per_group = 16;

struct Params {
    std::uint32_t rows;
    std::uint32_t columns;
};

/// 32 weights, as a GGUF file holds them.
template <int Bits> struct Block {
    kernlet::Float16 scale;
    std::uint8_t quants[4 * Bits];

    float weight(std::size_t i) const {
        const int quant = Bits == 4 ? (quants[i % 16] >> (i / 16 * 4) & 15) - 8
                                    : static_cast<std::int8_t>(quants[i]);
        return static_cast<float>(scale) * static_cast<float>(quant);
    }
};

template <int Bits>
std::vector<float> multiply(const kernlet::Device& device, const std::vector<Block<Bits>>& blocks,
                            const std::vector<float>& activations) {
    const auto file = std::filesystem::path(__FILE__).replace_extension(".wgsl");
    const auto matvec = device.kernel(file, {.defines = {{"BITS", std::to_string(Bits)}}});

    std::vector<std::uint32_t> words(blocks.size() * sizeof(Block<Bits>) / 4);
    std::memcpy(words.data(), blocks.data(), words.size() * 4);
    const auto y = device.empty<float>(rows);
    matvec(kernlet::groups((rows + rows_per_group - 1) / rows_per_group), device.array(words),
           device.array(activations), y, Params{rows, columns});
    return y.template to_vector<float>();
}

template <int Bits> bool check(const kernlet::Device& device) {
    std::mt19937 random(Bits);
    std::normal_distribution<float> normal;
    std::vector<Block<Bits>> blocks(std::size_t{rows} * columns / 32);
    for (auto& block : blocks) {
        block.scale = kernlet::Float16(normal(random) / (1 << Bits));
        for (auto& quant : block.quants) {
            quant = static_cast<std::uint8_t>(random());
        }
    }
    std::vector<float> activations(columns);
    for (float& activation : activations) {
        activation = normal(random);
    }

    const std::vector<float> y = multiply(device, blocks, activations);

    std::size_t right = 0;
    for (std::size_t row = 0; row < rows; ++row) {
        double expected = 0;
        for (std::size_t i = 0; i < columns; ++i) {
            expected += blocks[(row * columns + i) / 32].weight(i % 32) * activations[i];
        }
        right += std::abs(y[row] - expected) < 1e-3;
    }
    std::cout << "Q" << Bits << "_0 on " << device.id() << ": " << right << " of " << rows
              << " rows are right\n";
    return right == rows;
}

} // namespace

int main() {
    try {
        const kernlet::Device device;
        return check<4>(device) && check<8>(device) ? 0 : 1;
    } catch (const std::exception& error) { // Every kernlet::Error is one.
        std::cerr << error.what() << "\n";
        return 1;
    }
}
