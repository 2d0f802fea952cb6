// Prints the seconds of one small launch, one replayed launch and one 4 KiB round trip from C++.
// Usage: launch_benchmark DEVICE WGSL, as overheads.py calls it.
#include <kernlet/kernlet.hpp>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <vector>

namespace {

constexpr int rounds = 7;
constexpr int launches = 10'000;
constexpr int trips = 100;
constexpr int length = 1024;

/// After one more round, to warm up.
double median_seconds(const auto& work) {
    std::vector<double> seconds;
    work();
    for (int round = 0; round < rounds; ++round) {
        const auto start = std::chrono::steady_clock::now();
        work();
        seconds.push_back(
            std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    std::ranges::sort(seconds);
    return seconds[rounds / 2];
}

} // namespace

int main(int count, char** arguments) {
    if (count != 3) {
        std::cerr << "Usage: launch_benchmark DEVICE WGSL\n";
        return 2;
    }
    const kernlet::Device device(arguments[1]);
    const auto saxpy = device.kernel(arguments[2]);
    const std::vector ones(length, 1.f);
    const auto x = device.array(ones);
    const auto y = device.zeros(length);

    const auto chain = [&] {
        for (int i = 0; i < launches; ++i) {
            saxpy(kernlet::threads(length), x, y, 2.f);
        }
    };
    const kernlet::Graph graph = device.record(chain);
    const double launch = median_seconds([&] {
        chain();
        device.wait();
    });
    const double replay = median_seconds([&] { graph().wait(); });
    bool right = y.to_vector<float>() == std::vector(length, 2.f * 2 * launches * (rounds + 1));

    std::vector<float> result;
    const double trip = median_seconds([&] {
        for (int i = 0; i < trips; ++i) {
            y.write(ones);
            saxpy(kernlet::threads(length), x, y, 2.f);
            result = y.to_vector<float>();
        }
    });
    right &= result == std::vector(length, 3.f);

    std::cout << launch / launches << ' ' << replay / launches << ' ' << trip / trips << '\n';
    return right ? 0 : 1;
}
