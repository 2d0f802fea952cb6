// The peers of the cpu back end: plain loops over a range, which the benchmark shares out to
// threads.

#include <atomic>
#include <cmath>
#include <cstddef>
#include <thread>
#include <vector>

namespace {

template <class Body> void on_threads(unsigned threads, Body body) {
    std::vector<std::jthread> others;
    for (unsigned thread = 1; thread < threads; ++thread) {
        others.emplace_back(body, thread);
    }
    body(0);
}

} // namespace

extern "C" void saxpy(unsigned threads, const float* x, float* y, float a, std::size_t count) {
    on_threads(threads, [=](unsigned thread) {
        const std::size_t end = count * (thread + 1) / threads;
        for (std::size_t i = count * thread / threads; i < end; ++i) {
            y[i] += a * x[i];
        }
    });
}

/// The algorithm of mandelbrot.wgsl. Rows differ in cost, so each thread takes the next that is
/// free.
extern "C" void mandelbrot(unsigned threads, unsigned* rounds, unsigned side) {
    std::atomic<unsigned> next = 0;
    on_threads(threads, [=, &next](unsigned) {
        const float step = 3 / float(side);
        for (unsigned row = 0; (row = next++) < side;) {
            for (unsigned column = 0; column < side; ++column) {
                const float cx = column * step - 2, cy = row * step - 1.5f;
                float x = 0, y = 0;
                unsigned round = 0;
                for (; round < 256 && x * x + y * y <= 4; ++round) {
                    const float next_x = x * x - y * y + cx;
                    y = 2 * x * y + cy;
                    x = next_x;
                }
                rounds[row * side + column] = round;
            }
        }
    });
}

/// The algorithm of `direct` in nbody.wgsl. Its sums keep their order, so the loop stays scalar.
extern "C" void nbody(unsigned threads, const float* bodies, float* pulls, std::size_t count) {
    on_threads(threads, [=](unsigned thread) {
        const std::size_t end = count * (thread + 1) / threads;
        for (std::size_t i = count * thread / threads; i < end; ++i) {
            const float* own = bodies + 4 * i;
            float x = 0, y = 0, z = 0;
            for (const float* other = bodies; other < bodies + 4 * count; other += 4) {
                const float dx = other[0] - own[0], dy = other[1] - own[1], dz = other[2] - own[2];
                const float inverse = 1 / std::sqrt(dx * dx + dy * dy + dz * dz + 0.01f);
                const float strength = other[3] * inverse * inverse * inverse;
                x += dx * strength;
                y += dy * strength;
                z += dz * strength;
            }
            pulls[4 * i] = x;
            pulls[4 * i + 1] = y;
            pulls[4 * i + 2] = z;
        }
    });
}
