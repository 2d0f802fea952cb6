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

TEST_P(Ops, RefuseWhatTheyCannotDo) {
    EXPECT_TRUE(raises<ArgumentError>("no minimum", [&] { ops::min(x.slice(0, 0)); }));
    EXPECT_TRUE(raises<ArgumentError>("float64", [&] { ops::sum(device.zeros<double>(1)); }));
}

} // namespace
} // namespace kernlet::test
