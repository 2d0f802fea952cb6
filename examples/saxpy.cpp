// y += a * x, on the best device here.
#include <kernlet/kernlet.hpp>

#include <iostream>
#include <vector>

constexpr const char* source = R"(
    @group(0) @binding(0) var<storage, read> x: array<f32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f32>;
    @group(0) @binding(2) var<uniform> a: f32;

    @compute @workgroup_size(256)
    fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] += a * x[id.x]; }
)";

int main() try {
    kernlet::Device device;
    auto saxpy = device.kernel(source);
    auto x = device.array(std::vector{1.f, 2.f, 3.f});
    auto y = device.zeros<float>(3);
    saxpy(kernlet::threads(3), x, y, 2.f);
    std::vector<float> result = y.to_vector<float>();

    std::cout << device.id() << ": " << result[0] << ' ' << result[1] << ' ' << result[2] << '\n';
    return result == std::vector{2.f, 4.f, 6.f} ? 0 : 1;
} catch (const kernlet::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
