// The passes that `cuda` and `cpu` share.

#include "compiler/flat/passes/passes.hpp"
#include "flat_text.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::flat {
namespace {

TEST(FlatPasses, SimplifyDropsWhatIsDeadConstantOrRepeated) {
    Code code = parse(R"(
        r0: buffer
        b0:
          v1: u32 = multiply 6, 7
          v2: u32 = bit_xor local_index, v1
          v3: u32 = bit_xor local_index, 42
          v4: u32 = load r0[8]
          v5: bool = less v1, 42
          branch v5, b1, b2
        b1:
          store r0[4] 1
          jump b2
        b2:
          store r0[v2*4] v3)");
    simplify(code);
    EXPECT_TRUE(
        is(code, "r0: buffer\nb0:\n v1: u32 = bit_xor local_index, 42\n store r0[v1*4] v1"));
}

TEST(FlatPasses, AVariableBecomesTheValueOfTheWayThatWasTaken) {
    Code code = parse(R"(
        r0: buffer
        r1: thread size=4
        b0:
          store r1[0] 1
          v1: bool = less local_index, 3
          branch v1, b1, b2
        b1:
          store r1[0] 2
          jump b2
        b2:
          v2: u32 = load r1[0]
          store r0[0] v2)");
    promote_variables(code);
    simplify(code);
    EXPECT_TRUE(holds(code, "r1", 0));
    EXPECT_TRUE(holds(code, R"(select v1, 2, 1\n  store r0\[0\] v2)"));
}

TEST(FlatPasses, ALoadIsReusedUntilSomethingMayChangeIt) {
    Code code = parse(R"(
        r0: buffer
        r1: buffer
        b0:
          v1: u32 = load r0[0]
          v2: u32 = load r0[0]
          store r1[v1*4] v2
          v3: u32 = load r0[0]
          v4: u32 = load r0[4] volatile=1
          v5: u32 = load r0[4] volatile=1
          store r1[v3*4 + v4] v5)");
    reuse_loads(code);
    EXPECT_TRUE(holds(code, R"(store r1\[v1\*4\] v1)"));
    EXPECT_TRUE(holds(code, R"(load r0\[0\])", 2));
    EXPECT_TRUE(holds(code, "volatile", 2));
}

TEST(FlatPasses, ALoopOverAThreadsArrayIsUnrolledIntoValues) {
    Code code = parse(R"(
        r0: buffer
        r1: thread size=12
        b0:
          jump b1(0)
        b1(v1: u32):
          v2: u32 = multiply v1, 5
          store r1[v1*4] v2
          v3: u32 = add v1, 1
          v4: bool = less v3, 3
          branch v4, b1(v3), b2
        b2:
          v5: u32 = load r1[8]
          store r0[0] v5)");
    Stages stages;
    optimize(code, stages);
    EXPECT_TRUE(is(code, "r0: buffer\nb0:\n store r0[0] 10"));
}

TEST(FlatPasses, OnlyHarmlessArmsBecomeASelect) {
    const auto after = [](const char* arm) {
        Code code = parse(fmt::format(R"(
            r0: buffer
            b0:
              v1: bool = less local_index, 3
              branch v1, b1, b2(9)
            b1:
              v2: u32 = {}
              jump b2(v2)
            b2(v3: u32):
              store r0[0] v3)",
                                      arm));
        select_instead_of_branching(code);
        simplify(code);
        return code;
    };
    EXPECT_TRUE(holds(after("add local_index, 1"), "select v1, v2, 9"));
    EXPECT_TRUE(holds(after("atomic.add r0[4] 1"), "branch"));
}

TEST(FlatPasses, TheLibraryLeavesNoOperationThatEmittersLack) {
    for (const Target target : {Target::cpu, Target::cuda}) {
        Code code = parse(R"(
            r0: buffer
            b0:
              v1: f32 = load r0[0]
              v2: f32 = pow v1, v1
              store r0[0] v2)");
        Library library(target);
        expand_library(code, library, {}, {.target = target});
        EXPECT_TRUE(holds(code, "= pow ", 0));
    }
}

TEST(FlatPasses, ALongKernelIsCutUnlessItsThreadsMeetOnAGpu) {
    std::string text = "r0: buffer\nb0:\n v0: u32 = load r0[0]\n";
    for (int i = 0; i < 8000; ++i) {
        text += fmt::format("v{0}: u32 = multiply v{1}, v{1}\n", i + 1, i);
    }
    for (const bool meets : {false, true}) {
        Code code = parse(text + (meets ? "barrier b1\nb1:\n" : "") + "store r0[0] v8000");
        cut_into_parts(code, Target::cuda);
        EXPECT_EQ(has_parts(code), !meets);
        EXPECT_TRUE(holds(code, "= multiply", 8000));
    }
}

} // namespace
} // namespace kernlet::compiler::flat
