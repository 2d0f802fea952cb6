#include "backends/cpu/compiler.hpp"
#include "backends/cpu/loaded_code.hpp"

#include <kernlet/error.hpp>

#include <gtest/gtest.h>

#include <array>
#include <cstdint>

namespace kernlet::backend::cpu {
namespace {

Compiler::Output compiled(const char* code) {
    return Compiler().compile({.entry = "run", .code = code});
}

std::string failure_to_load(std::string_view object) {
    try {
        LoadedCode(object, "run", false);
    } catch (const DeviceError& error) {
        return error.what();
    }
    return "";
}

TEST(CpuCompiler, CodeCanCallTheCLibraryAndReportsItsStack) {
    const Compiler::Output output = compiled(R"(
        declare float @floorf(float)
        declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
        define float @run(ptr %bytes, i64 %count, float %x) {
          %room = alloca [1000 x float]
          call void asm sideeffect "", "r"(ptr %room)
          call void @llvm.memset.p0.i64(ptr %bytes, i8 7, i64 %count, i1 false)
          %y = tail call float @floorf(float %x) nobuiltin
          ret float %y
        })");
    EXPECT_GE(output.stack_size, 4000u);

    const LoadedCode code(output.object_file, "run", false);
    std::array<char, 4> bytes{};
    const auto run = code.function<float KERNLET_KERNEL_ABI(char*, std::uint64_t, float)>();
    EXPECT_EQ(run(bytes.data(), 3, -2.5f), -3.0f);
    EXPECT_EQ(bytes, (std::array<char, 4>{7, 7, 7, 0}));
}

TEST(CpuCompiler, CodeReachesConstantsOfEachWidthOnAnotherPage) {
    const Compiler::Output output = compiled(R"(
        @far = private constant [9000 x i8] zeroinitializer
        @a = private constant i8 1
        @b = private constant i16 20
        @c = private constant i32 300
        @d = private constant i64 4000
        @e = private constant <2 x i64> <i64 0, i64 50000>
        @f = private constant [2 x i64] [i64 0, i64 600000]
        @g = private constant ptr @f
        define void @run(ptr %out, i64 %one) {
          call void asm sideeffect "", "r"(ptr @far)
          %a = load volatile i8, ptr @a
          %b = load volatile i16, ptr @b
          %c = load volatile i32, ptr @c
          %d = load volatile i64, ptr @d
          %e = load volatile <2 x i64>, ptr @e
          %g = load volatile ptr, ptr @g
          %at = getelementptr i64, ptr %g, i64 %one
          %f = load i64, ptr %at
          %a2 = zext i8 %a to i64
          %b2 = zext i16 %b to i64
          %c2 = zext i32 %c to i64
          %e2 = extractelement <2 x i64> %e, i64 %one
          %1 = add i64 %a2, %b2
          %2 = add i64 %1, %c2
          %3 = add i64 %2, %d
          %4 = add i64 %3, %e2
          %5 = add i64 %4, %f
          store i64 %5, ptr %out
          ret void
        })");
    std::uint64_t sum = 0;
    const LoadedCode code(output.object_file, "run", true);
    code.function<void KERNLET_KERNEL_ABI(std::uint64_t*, std::uint64_t)>()(&sum, 1);
    EXPECT_EQ(sum, 654321u);
}

TEST(CpuCompiler, WhatCannotBeLoadedIsNamed) {
    const std::string object = compiled(R"(
        declare void @stranger()
        define void @run() {
          call void @stranger()
          ret void
        })")
                                   .object_file;
    EXPECT_NE(failure_to_load(object).find("call stranger"), std::string::npos);
    EXPECT_NE(failure_to_load(object.substr(0, 100)).find("cut short"), std::string::npos);
    EXPECT_NE(failure_to_load("MZ").find("not written ELF"), std::string::npos);
}

} // namespace
} // namespace kernlet::backend::cpu
