#include "backends/cpu/compiler.hpp"
#include "platform/shared_library.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace kernlet::backend::cpu {
namespace {

TEST(CpuCompiler, LlvmIrCanCallTheMathLibraryAndReportsItsStack) {
    const compiler::Program program{.entry = "sine", .code = R"(
        declare float @llvm.sin.f32(float)
        define void @sine(ptr %value) {
          %room = alloca [1000 x float]
          call void asm sideeffect "", "r"(ptr %room)
          %x = load float, ptr %value
          %y = call float @llvm.sin.f32(float %x)
          store float %y, ptr %value
          ret void
        })"};
    const Compiler::Output output = Compiler().compile(program);
    EXPECT_GE(output.stack_size, 4000u);

    const auto library = platform::load_library(output.shared_object, false);
    void (*sine)(float*) = nullptr;
    platform::load_symbol(library.get(), "sine", sine);
    float value = 2;
    sine(&value);
    EXPECT_FLOAT_EQ(value, std::sin(2.0f));
}

} // namespace
} // namespace kernlet::backend::cpu
