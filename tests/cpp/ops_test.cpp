#include "every_device.hpp"

namespace kernlet::test {
namespace {

class Ops : public testing::TestWithParam<std::string> {
  protected:
    Device device{GetParam()};
    Buffer x = device.array(Floats{3, -1, 2, -1});
};

INSTANTIATE_TEST_SUITE_P(, Ops, testing::ValuesIn(device_ids()), test_name);

TEST_P(Ops, GiveWhatNumPyGives) {
    EXPECT_EQ(ops::sum(x).shape(), Shape());
    EXPECT_EQ(ops::sum(x).to_vector<float>(), Floats{3});
    EXPECT_EQ(ops::min(x).to_vector<float>(), Floats{-1});
    EXPECT_EQ(ops::max(x).to_vector<float>(), Floats{3});
    EXPECT_EQ(ops::cumsum(x).to_vector<float>(), (Floats{3, 2, 4, 3}));
    EXPECT_EQ(ops::sort(x).to_vector<float>(), (Floats{-1, -1, 2, 3}));
    EXPECT_EQ(ops::argsort(x).to_vector<std::uint32_t>(), (std::vector<std::uint32_t>{1, 3, 2, 0}));
    const Buffer square = x.reshape({2, 2});
    EXPECT_EQ(ops::matmul(square, square).to_vector<float>(), (Floats{7, -2, 4, -1}));
}

TEST_P(Ops, ReduceAlongAxesIntoOut) {
    const Buffer square = x.reshape({2, 2});
    const Buffer out = device.empty({1, 2});
    ops::sum(square, {.axis = 0, .keepdims = true, .out = out});
    EXPECT_EQ(out.to_vector<float>(), (Floats{5, -2}));
    EXPECT_EQ(ops::max(square, {.axis = {0, -1}}).item<float>(), 3);
    EXPECT_EQ(ops::argmin(x).item<std::uint32_t>(), 1);
}

TEST_P(Ops, FillAndConvertViews) {
    x[-1].fill(2.5);
    EXPECT_EQ(x.astype(Scalar::int8).to_vector<std::int8_t>(),
              (std::vector<std::int8_t>{3, -1, 2, 2}));
    EXPECT_EQ(device.array(x)[3].item<float>(), 2.5);
    EXPECT_TRUE(raises<ArgumentError>("1e+39", [&] { x.fill(1e39); }));
}

TEST_P(Ops, AreTuned) {
    const Tuning tuning = tune(
        [&](const Config& config) {
            return [&, axis = std::get<std::int64_t>(config.at("axis"))] {
                ops::sum(x, {.axis = axis});
            };
        },
        {{"axis", {1, 0}}});
    EXPECT_EQ(tuning.best, (Config{{"axis", 0}}));
    EXPECT_NE(tuning.rows[0].error.find("no axis 1"), std::string::npos);
}

TEST_P(Ops, RefuseWhatTheyCannotDo) {
    EXPECT_TRUE(raises<ArgumentError>("no minimum", [&] { ops::min(x.slice(0, 0)); }));
    EXPECT_TRUE(raises<ArgumentError>("int8", [&] { ops::sum(device.zeros<std::int8_t>(1)); }));
}

} // namespace
} // namespace kernlet::test
