#include "compiler/flat/passes/cuda/passes.hpp"
#include "flat_text.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::flat {
namespace {

/// It adds up the first `v1` words of a buffer.
const std::string gpu_sum = R"(
    r0: buffer
    b0:
      v1: u32 = load r0[0]
      jump b1(0, 0)
    b1(v2: u32, v3: u32):
      v4: bool = less v2, v1
      branch v4, b2, b3
    b2:
      v5: u32 = load r0[v2*4]
      v6: u32 = add v3, v5
      v7: u32 = add v2, 1
      jump b1(v7, v6)
    b3:
      store r0[0] v3)";

TEST(CudaPasses, ABoundsCheckThatABranchHasMadeGoes) {
    Code code = parse(R"(
        r0: group size=64
        b0:
          v1: bool = less global_id.x, 8
          branch v1, b1, b2
        b1:
          v2: bool = less global_id.x, 16
          store r0[global_id.x*4] 1 if v2
          jump b2
        b2:
          v3: bool = less global_id.x, 16
          store r0[global_id.x*4] 2 if v3)");
    settle_comparisons(code);
    EXPECT_TRUE(holds(code, R"(\] 1\n)"));
    EXPECT_TRUE(holds(code, R"(\] 2 if)"));
}

TEST(CudaPasses, ALaneThatReturnsFirstPassesWhereTheOthersMeetUnlessABarrierWaitsForIt) {
    for (const std::string way : {"jump", "barrier"}) {
        Code code = parse(R"(
            r0: buffer
            b0:
              v1: bool = less local_index, 8
              v2: bool = less local_index, 2
              branch v1, b1, b3
            b1:
              branch v2, b4, b2
            b2:
              store r0[4] 1
              )" + way + R"( b3
            b3:
              v3: u32 = reduce.add 1, 0, 32
              store r0[0] v3
              jump b4
            b4:)");
        rejoin_lanes(code);
        EXPECT_TRUE(holds(code, R"(\(v\d: u32\):\n  lane_barrier)", way == "jump"));
    }
}

TEST(CudaPasses, AnArrayStaysOutOfMemoryDuringALoop) {
    Code code = parse(R"(
        r0: buffer
        r1: thread size=8
        b0:
          jump b1
        b1:
          v1: u32 = load r1[0]
          v2: u32 = load r1[4]
          v3: u32 = add v1, v2
          store r1[0] v3
          v4: bool = less v3, 100
          branch v4, b1, b2
        b2:
          v5: u32 = load r1[local_index*4]
          store r0[0] v5)");
    lift_arrays(code);
    EXPECT_TRUE(is(code, R"(
        r0: buffer
        r1: thread size=8
        b0:
          v1: u32 = load r1[0]
          v2: u32 = load r1[4]
          jump b1(v1)
        b1(v3: u32):
          v4: u32 = add v3, v2
          v5: bool = less v4, 100
          branch v5, b1(v4), b2
        b2:
          store r1[0] v4
          v6: u32 = load r1[local_index*4]
          store r0[0] v6)"));
}

TEST(CudaPasses, AShortLoopRunsFourRoundsInOneBlockAndTheRestAlone) {
    Code code = parse(gpu_sum);
    join_rounds(code);
    EXPECT_TRUE(holds(code, R"(load r0\[v)", 5));
    EXPECT_TRUE(holds(code, "branch", 2));
}

TEST(CudaPasses, AConstantJoinsTheOffsetUnlessTheIndexMayWrap) {
    const Program program{.slots = {{.alignment = 4}}};
    for (const bool are_lengths_short : {true, false}) {
        Code code = parse(R"(
            r0: buffer
            b0:
              v1: u32 = load r0[0]
              v2: u32 = add v1, 3
              store r0[v2*4] 1
              v3: u32 = add local_index, 3
              store r0[v3*4] 2)");
        gather_constants(code, program, are_lengths_short);
        EXPECT_TRUE(holds(code, R"(\*4 \+ 12\] 1)", are_lengths_short));
        EXPECT_TRUE(holds(code, R"(local_index\*4 \+ 12\] 2)"));
    }
}

TEST(CudaPasses, TwoHalvesOfAWordAreConvertedAtOnce) {
    Code code = parse(R"(
        r0: buffer
        b0:
          v1: f32 = load r0[0]
          v2: f32 = load r0[4]
          v3: u32 = to_half v1
          v4: u32 = to_half v2
          v5: u32 = shift_left v4, 16
          v6: u32 = bit_or v3, v5
          store r0[0] v6)");
    pair_halves(code);
    simplify(code);
    EXPECT_TRUE(holds(code, R"(to_halves v1, v2\n  store)"));
}

TEST(CudaPasses, EachFunctionOfTwoBoolsIsOneOperation) {
    Code code = parse(R"(
        r0: buffer
        b0:
          v1: bool = less local_index, 3
          v2: bool = less group_id.x, 3
          v3: bool = bit_and v1, v2
          v4: bool = bit_or v1, v3
          v5: bool = select v1, v1, v2
          v6: bool = bit_xor v3, v5
          store r0[0] 1 if v4
          store r0[4] 1 if v6)");
    reduce_logic(code);
    EXPECT_TRUE(is(code, R"(
        r0: buffer
        b0:
          v1: bool = less local_index, 3
          v2: bool = less group_id.x, 3
          v3: bool = bit_xor v1, v2
          store r0[0] 1 if v1
          store r0[4] 1 if v3)"));
}

TEST(CudaPasses, ALoadTakesADefaultUnlessItsZeroIsUsedToo) {
    for (const std::string other : {"1", "v2"}) {
        Code code = parse(R"(
            r0: buffer
            b0:
              v1: bool = less local_index, 3
              v2: u32 = load r0[local_index*4] if v1
              v3: u32 = select v1, v2, 7
              store r0[0] count=2 v3, )" +
                          other);
        load_with_defaults(code);
        EXPECT_TRUE(holds(code, R"(load_or \S+ 7 if v1)", other == "1"));
    }
}

/// Loads `count` words, with `between` after each, and then stores them.
bool gets_registers(int count, const std::string& between = "",
                    const std::string& kind = "buffer") {
    std::string loads, stores;
    for (int i = 1; i <= count; ++i) {
        loads += fmt::format("v{0}: u32 = load r0[0]\n{1}\n", i, between);
        stores += fmt::format("store r1[0] v{}\n", i);
    }
    Code code = parse(fmt::format("r0: {}\nr1: buffer\nb0:\n{}{}", kind, loads, stores));
    grant_registers(code);
    return code.registers != 0;
}

TEST(CudaPasses, ALongRunOfLoadsGetsRegisters) {
    EXPECT_TRUE(gets_registers(40));
    EXPECT_FALSE(gets_registers(8));
    EXPECT_FALSE(gets_registers(40, "store r1[0] 0"));
    EXPECT_FALSE(gets_registers(40, "", "group size=256"));
}

TEST(CudaPasses, AKernelThatNeedsMoreRegistersIsNotLimited) {
    EXPECT_FALSE(gets_registers(80));

    // The first 40 words outlive their last use, since the next round needs them again.
    for (const bool loops : {false, true}) {
        std::string before, uses, loads, stores;
        for (int i = 1; i <= 40; ++i) {
            before += fmt::format("v{}: u32 = load r0[0]\n", i);
            uses += fmt::format("store r0[0] v{}\n", i);
            loads += fmt::format("v{}: u32 = load r0[0]\n", 40 + i);
            stores += fmt::format("store r0[0] v{}\n", 40 + i);
        }
        Code code = parse(fmt::format(
            "r0: buffer\nb0:\n{}jump b1\nb1:\n{}{}{}v81: bool = less v80, 7\n{}\nb2:", before, uses,
            loads, stores, loops ? "branch v81, b1, b2" : "jump b2"));
        grant_registers(code);
        EXPECT_TRUE(holds(code, "registers=64", !loops));
    }
}

TEST(CudaPasses, MatrixProductsGetAllTheRegistersThatTheirGroupAllows) {
    // Of 65,536, by eights; nine warps take as many as twelve.
    for (const auto& [threads, registers] : {std::pair{32, 255}, {288, 168}, {1024, 64}}) {
        Code code = parse(fmt::format(R"(
            kernel group={}x1x1
            b0:
              v1: u32 = matrix_f16_short count=2 0, 0, 0, 0, 0, 0, 0, 0)",
                                      threads));
        grant_registers(code);
        EXPECT_TRUE(holds(code, fmt::format("registers={}\n", registers)));
    }
}

TEST(CudaPasses, ASumOverASubgroupBecomesShuffles) {
    Code code = parse("r0: buffer\nb0:\n v1: u32 = reduce.add local_index, 0, 32\n store r0[0] v1");
    expand_subgroups(code);
    EXPECT_TRUE(holds(code, "= reduce", 0));
    EXPECT_TRUE(holds(code, "shuffle_xor", 5));
}

TEST(CudaPasses, AnAccessIsCutIntoWhatItsAlignmentAllows) {
    Code code = parse(R"(
        r0: buffer
        b0:
          store r0[0] align=16 count=3 1, 2, 3
          store r0[16] count=2 4, 5
          store r0[32] bytes=2 align=4 count=2 1, 1)");
    shape_accesses(code);
    EXPECT_TRUE(is(code, R"(
        r0: buffer
        b0:
          store r0[0] align=8 count=2 1, 2
          store r0[8] 3
          store r0[16] 4
          store r0[20] 5
          store r0[32] 65537)"));
}

TEST(CudaPasses, AValueIsReadOnceFromTheLaunchOrFromItsBuffer) {
    Code code =
        parse("r0: buffer read_only\nr1: buffer\nb0:\n v1: u32 = load r0[0]\n store r1[0] v1");
    code.regions[0].capacity = 4;
    read_values_early(code, {.bindings = {{.kind = BindingKind::uniform}}});
    EXPECT_TRUE(holds(code, "load r0", 0));
    EXPECT_TRUE(holds(code, "u32 = load", 2));
}

TEST(CudaPasses, ABlockWaitsForTheLastLaunchOnlyWhereTheGpuCanOverlapThem) {
    for (const std::uint32_t capability : {80, 90}) {
        Code code = parse("r0: buffer\nb0:\n store r0[global_id.x*4] 1");
        enter_block(code, capability, false);
        simplify(code);
        EXPECT_TRUE(holds(code, "overlap", capability == 90));
        EXPECT_TRUE(holds(code, R"(multiply group_id.x, 64\n.* add v\d, local_id.x)"));
    }
}

TEST(CudaPasses, InTheLoopingFormAThreadThatHasEndedAttendsBarriers) {
    Code code = parse("r0: buffer\nb0:\n barrier b1\nb1:\n store r0[group_id.x*4] 1");
    enter_block(code, 80, true);
    EXPECT_TRUE(holds(code, "meet true"));
    EXPECT_TRUE(holds(code, "meet false"));
    EXPECT_TRUE(holds(code, "block_count"));
}

} // namespace
} // namespace kernlet::compiler::flat
