#include "every_device.hpp"

#include <array>
#include <atomic>
#include <future>
#include <numeric>
#include <thread>

namespace kernlet::test {
namespace {

using namespace std::chrono_literals;

static_assert(std::derived_from<Error, std::runtime_error>);

class Interface : public testing::TestWithParam<std::string> {
  protected:
    Device device{GetParam()};
    Kernel saxpy = device.kernel(saxpy_source, {.entry = "saxpy"});
    Buffer x = device.array(Floats{1, 2, 3});
    Buffer y = device.zeros<float>(3);
};

INSTANTIATE_TEST_SUITE_P(, Interface, testing::ValuesIn(device_ids()), test_name);

TEST_P(Interface, PassesListsPointersAndViews) {
    const Kernel gather = device.kernel(R"(#version 450
        #extension GL_EXT_buffer_reference : require
        layout(local_size_x = 1) in;
        layout(buffer_reference, buffer_reference_align = 4) buffer Cell { float value; };
        layout(binding = 0) readonly buffer Part { float first; } parts[2];
        layout(binding = 1, r32f) readonly uniform image2D image;
        layout(binding = 2) buffer Y { float y[]; };
        layout(push_constant) uniform Given { Cell cell; };
        void main() {
            y[0] = parts[1].first;
            y[1] = imageLoad(image, ivec2(0)).x;
            y[2] = cell.value;
        })");
    const Texture image = device.texture({.shape = {4, 4}, .format = "r32float", .mip_levels = 2});
    image.level(1).fill(7.0F);
    gather(threads(1), std::vector{x, device.array(Floats{2})}, image.level(1), y, x.slice(2, 3));
    EXPECT_EQ(y.to_vector<float>(), (Floats{2, 7, 3}));
}

TEST(Example, RunsAsWritten) {
    const std::string source = saxpy_source;

    kernlet::Device device;
    auto saxpy = device.kernel(source);
    auto x = device.array(std::vector{1.f, 2.f, 3.f});
    auto y = device.zeros<float>(3);
    saxpy(kernlet::threads(3), x, y, 2.f);
    std::vector<float> result = y.to_vector<float>();

    EXPECT_EQ(result, (Floats{2, 4, 6}));
}

TEST_P(Interface, HandlesAreSharedReferences) {
    EXPECT_EQ(Device(device.id()), device);
    EXPECT_EQ(saxpy.device(), y.device());
    const std::vector copies{y};
    copies[0].write(std::array{7.f, 8.f, 9.f});
    EXPECT_EQ(y.to_vector<float>(), (Floats{7, 8, 9}));
    EXPECT_TRUE(raises<DeviceError>(device.id(), [] { Device("abacus"); }));
}

TEST_P(Interface, ArgumentsGoByPositionOrName) {
    saxpy(threads(3), x, arg("a", 1), arg("y", y));
    saxpy(groups(1), arg("x", Floats{10, 20, 30}), arg("y", y), arg("a", 0.5));
    saxpy(groups(device.array(std::array{1u, 1u, 1u})), x, y, device.array(Floats{100}));
    EXPECT_TRUE(raises<ArgumentError>("x, y, a", [&] { saxpy(threads(3), x, y, arg("b", 1)); }));
    EXPECT_TRUE(raises<ArgumentError>("twice", [&] { saxpy(threads(3), x, y, arg("y", y)); }));
    EXPECT_TRUE(raises<ArgumentError>("'a'", [&] { saxpy(threads(3), x, y); }));
    EXPECT_TRUE(raises<ArgumentError>("overlap", [&] { saxpy(threads(3), y, y, 1); }));
    EXPECT_EQ(y.to_vector<float>(), (Floats{106, 212, 318}));
}

TEST_P(Interface, StructsPassAsBytesOrByName) {
    struct Body {
        std::array<float, 3> position;
        float mass;
        bool operator==(const Body&) const = default;
    };
    struct Step {
        std::array<float, 3> velocity;
        float dt;
    };
    const Kernel move = device.kernel(R"(
        struct Body { position: vec3f, mass: f32 }
        struct Step { velocity: vec3f, dt: f32 }
        @group(0) @binding(0) var<storage, read_write> bodies: array<Body>;
        @group(0) @binding(1) var<uniform> step: Step;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
            bodies[id.x].position += step.velocity * step.dt;
        })");
    const Buffer bodies = device.array(std::vector<Body>{{{0, 0, 0}, 5}, {{1, 1, 1}, 6}});
    move(threads(2), bodies, Step{{1, 2, 3}, 2});
    move(threads(2), bodies, fields({{"dt", 0.5f}, {"velocity", {2, 0, -2}}}));

    const struct { float dt; } too_short{1};
    EXPECT_TRUE(raises<ArgumentError>("16 bytes", [&] { move(threads(2), bodies, too_short); }));
    EXPECT_TRUE(raises<ArgumentError>("'velocity'", [&] {
        move(threads(2), bodies, fields({{"dt", 1}}));
    }));
    EXPECT_EQ(bodies.to_vector<Body>(), (std::vector<Body>{{{3, 4, 5}, 5}, {{4, 5, 6}, 6}}));
    EXPECT_EQ(move.binding("bodies").dtype->fields()[1].offset, offsetof(Body, mass));
}

TEST_P(Interface, AStridedViewFillsItsShapeAndStrides) {
    const Kernel pack = device.kernel(R"(
        @group(0) @binding(0) var<storage> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        @group(0) @binding(2) var<uniform> x_shape: vec2u;
        @group(0) @binding(3) var<uniform> x_strides: vec2u;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
            y[id.x * x_shape.y + id.y] = x[dot(id.xy, x_strides)];
        })");
    const Buffer whole = device.array(Floats{0, 1, 2, 3, 4, 5, 6});
    const Buffer packed = device.zeros<float>(6);
    const std::array<std::int64_t, 2> strides{1, 3};
    const Strided transposed(whole, {3, 2}, strides);
    pack(threads(3, 2), transposed, packed);
    EXPECT_EQ(packed.to_vector<float>(), (Floats{0, 3, 1, 4, 2, 5}));
    EXPECT_TRUE(raises<ArgumentError>("x_strides", [&] { saxpy(threads(3), transposed, y, 1); }));
    EXPECT_TRUE(raises<ArgumentError>("spans 9", [&] { Strided(whole, {3, 3}, strides); }));
    EXPECT_TRUE(raises<ArgumentError>("1 strides", [&] { Strided(whole, 3, strides); }));
}

TEST_P(Interface, OnWriteHearsOfEachWriteAndOfNoRead) {
    int writes = 0;
    y.on_write([&] { ++writes; });
    saxpy(threads(3), y, x, 1);
    const Graph graph = device.record([&] { saxpy(threads(3), x, y, 1); });
    EXPECT_EQ(y.to_vector<float>(), Floats(3, 0));
    EXPECT_EQ(writes, 0);
    y.write(Floats{1, 2, 3});
    y.slice(0, 1).write(x.slice(0, 1));
    saxpy(threads(3), x, y, 1);
    graph();
    EXPECT_EQ(writes, 4);
}

TEST_P(Interface, ViewsShareMemory) {
    const Buffer all = device.array(Floats{1, 2, 3, 4, 5, 6});
    saxpy(threads(2), all.slice(1, 3), all.slice(3, 5), 10);
    all.reshape({3, 2}).slice(0, 1).write(all.slice(1, 3));
    EXPECT_EQ(all.to_vector<float>(), (Floats{2, 3, 3, 24, 35, 6}));
    EXPECT_EQ(all.view(Scalar::uint32).to_vector<std::uint32_t>()[0],
              std::bit_cast<std::uint32_t>(2.f));
    EXPECT_TRUE(raises<ArgumentError>("length 6", [&] { all.slice(4, 7); }));
}

TEST_P(Interface, HostTypesAreChecked) {
    struct Wide {
        double a, b;
    };
    EXPECT_TRUE(raises<ArgumentError>("float32, not int32", [&] { x.to_vector<int>(); }));
    EXPECT_TRUE(raises<ArgumentError>("float32", [&] { x.to_vector<Wide>(); }));
    EXPECT_TRUE(raises<ArgumentError>("not float64", [&] { x.write(std::array{1., 2., 3.}); }));
    EXPECT_TRUE(raises<ArgumentError>("sizes must match", [&] { x.write(Floats{1}); }));
    EXPECT_TRUE(raises<ArgumentError>("shared()", [&] { x.host<float>(); }));
    EXPECT_EQ(x.to_vector<std::byte>().size(), 12);
    EXPECT_EQ(x.to_vector<float>(), (Floats{1, 2, 3}));
}

TEST_P(Interface, HostMemoryIsLive) {
    const Buffer shared = device.shared<float>(3);
    std::ranges::fill(shared.host<float>(), 4);
    Floats own{1, 2, 3};
    saxpy(threads(3), shared, device.wrap(own), 2).wait();
    EXPECT_EQ(own, (Floats{9, 10, 11}));
}

TEST_P(Interface, LargeTransfersKeepEveryElement) {
    std::vector<std::uint32_t> data((3 << 20) + 1);
    std::iota(data.begin(), data.end(), 0);
    const Buffer buffer = device.zeros<std::uint32_t>(data.size());
    buffer.write(data);
    EXPECT_TRUE(buffer.to_vector<std::uint32_t>() == data);
}

TEST_P(Interface, AGraphRunsOnlyWhenReplayed) {
    const Graph graph = device.record([&] {
        saxpy(threads(3), x, y, 2);
        x.write(y);
    });
    EXPECT_EQ(y.to_vector<float>(), (Floats{0, 0, 0}));
    graph();
    graph().wait();
    EXPECT_EQ(x.to_vector<float>(), (Floats{6, 12, 18}));
    EXPECT_TRUE(raises<ArgumentError>("recording", [&] { device.record([&] { y.read(); }); }));
    EXPECT_FALSE(device.recording());
}

TEST_P(Interface, AProfileListsEachCommand) {
    const Profile profile = device.profile([&] {
        saxpy(threads(3), x, y, 2);
        x.write(y);
    });
    ASSERT_EQ(profile.entries().size(), 2);
    EXPECT_EQ(profile.entries()[0].name, "saxpy");
    EXPECT_EQ(profile.entries()[1].name, "copy");
    EXPECT_GE(profile.entries()[1].start, profile.entries()[0].start);
    EXPECT_NE(profile.str().find("saxpy"), std::string::npos);
}

TEST_P(Interface, AReadbackIsASnapshot) {
    saxpy(threads(3), x, y, 1);
    const Readback first = y.read();
    const Future second = saxpy(threads(3), x, y, 1);
    second.wait(60s);
    EXPECT_TRUE(first.done() && second.done());
    EXPECT_EQ(first.to_vector<float>(), (Floats{1, 2, 3}));
}

TEST_P(Interface, CallbacksRunWithNoFurtherCallAndMayQueueWork) {
    const auto result = std::make_shared<std::promise<void>>();
    saxpy(threads(3), x, y, 1).add_done_callback([this, result] {
        saxpy(threads(3), x, y, 10).add_done_callback([result] { result->set_value(); });
    });
    ASSERT_EQ(result->get_future().wait_for(60s), std::future_status::ready);
    EXPECT_EQ(y.to_vector<float>(), (Floats{11, 22, 33}));
}

TEST_P(Interface, ErrorsCrossTheShaderCompilersIntact) {
    try {
        device.kernel("@compute @workgroup_size(1)\nfn main() { let a: u32 = 1.5; }");
        FAIL();
    } catch (const CompileError& error) {
        EXPECT_EQ(error.line(), 2);
    }
    const std::vector<std::uint32_t> cut_off{0x07230203, 0x00010300, 0, 9, 0, 0x00090011};
    EXPECT_THROW(device.kernel(cut_off), CompileError);
    EXPECT_THROW(device.kernel("#include \"missing.h\"\nkernel void k() {}"), CompileError);
    EXPECT_THROW(device.kernel("#version 450\n#if (\nvoid main() {}"), CompileError);
}

TEST_P(Interface, MslRunsWithBarriersAndCheckedIndices) {
    const char* source = R"(
        #include <metal_stdlib>
        #define LAST(count) (count - 1)
        using namespace metal;
        kernel void reverse(device float* data, uint i [[thread_position_in_grid]],
                            uint count [[threads_per_grid]]) {
            threadgroup float kept[8];
            kept[i] = data[i];
            threadgroup_barrier(mem_flags::mem_threadgroup);
            data[i] = kept[LAST(count) - i];
        })";
    const Kernel reverse = device.kernel(source, {.checked = true});
    reverse(threads(3).group_size(3), x);
    EXPECT_EQ(x.to_vector<float>(), (Floats{3, 2, 1}));
    EXPECT_TRUE(
        raises<KernelError>("index 3", [&] { reverse(groups(1).group_size(4), y).wait(); }));
    EXPECT_NO_THROW(device.wait());
}

TEST_P(Interface, EightThreadsShareEverything) {
    static constexpr int turns = 40;
    static constexpr std::size_t length = 2000;
    const Graph common = device.record([&] { saxpy(threads(3), x, y, 1); });
    const auto called = std::make_shared<std::promise<void>>();
    const auto callbacks = std::make_shared<std::atomic<int>>(0);
    const auto work = [&](float seed) {
        const Kernel own = device.kernel(saxpy_source);
        const Buffer total = device.zeros<float>(length);
        const Graph graph = device.record(
            [&] { own(threads(length), device.array(Floats(length, seed)), total, 1); });
        for (int turn = 1; turn <= turns; ++turn) {
            saxpy(threads(length), device.array(Floats(length, seed)), total, 1);
            graph();
            common().add_done_callback([called, callbacks] {
                if (++*callbacks == 8 * turns) {
                    called->set_value();
                }
            });
            const Floats result =
                turn % 2 == 0 ? total.to_vector<float>() : total.read().to_vector<float>();
            ASSERT_TRUE(result == Floats(length, 2 * seed * turn));
            if (turn % 16 == 0) {
                device.trim();
            }
        }
    };
    const Profile profile = device.profile();
    {
        std::vector<std::jthread> threads(8);
        for (int seed = 0; std::jthread & thread : threads) {
            thread = std::jthread(work, ++seed);
        }
        y.read().wait();
        profile.begin();
        common().wait();
        profile.end();
    }
    EXPECT_FALSE(profile.entries().empty());
    EXPECT_EQ(called->get_future().wait_for(60s), std::future_status::ready);
    EXPECT_EQ(y.to_vector<float>()[0], 8 * turns + 1);
}

} // namespace
} // namespace kernlet::test
