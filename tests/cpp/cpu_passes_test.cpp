#include "backends/cpu/compiler.hpp"
#include "compiler/flat/passes/cpu/passes.hpp"
#include "compiler/write/write.hpp"
#include "flat_text.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::flat {
namespace {

const Lanes eight{.count = 8, .rows = true, .axis = 0, .group_size = {64, 1, 1}};

/// It adds up as many words as `limit` says.
Code sum_up_to(std::string_view limit) {
    return parse(fmt::format(R"(
        r0: buffer read_only
        r1: buffer
        v1: u32 = length r0[i*4]
        b0:
          jump b1(0, 0)
        b1(v2: u32, v3: u32):
          v4: bool = less v2, {}
          branch v4, b2, b3
        b2:
          v5: bool = less v2, v1
          v6: u32 = load r0[v2*4] if v5
          v7: u32 = load r0[0]
          v8: u32 = multiply v6, v7
          v9: u32 = add v3, v8
          v10: u32 = add v2, 1
          jump b1(v10, v9)
        b3:
          store r1[global_id.x*4] v3)",
                             limit));
}

Code across_lanes(Code code) {
    Library library(Target::cpu);
    run_across_lanes(code, eight, library);
    return code;
}

Code with_accesses(const std::string& text, std::uint32_t vector_bytes) {
    Code code =
        parse("kernel group=64 lanes=8\nr0: buffer\nb0:\n v1: u32 = ramp global_id.x, 1\n" + text);
    Library library(Target::cpu);
    choose_accesses(code, library, {.vector_bytes = vector_bytes});
    return code;
}

TEST(CpuPasses, AFixedLoadOfReadOnlyMemoryLeavesItsLoop) {
    Code code = sum_up_to("group_count.x");
    hoist_loads(code);
    EXPECT_TRUE(holds(code, R"(load r0\[0\]\n  jump b1\(0, 0\))"));
    code = sum_up_to("group_count.x");
    code.regions[0].writable = true;
    hoist_loads(code);
    EXPECT_TRUE(holds(code, R"(b0:\n  jump)"));
}

TEST(CpuPasses, AValueThatOutlivesItsLoopIsHeld) {
    Code code = sum_up_to("global_id.x");
    hold_loop_values(code);
    EXPECT_TRUE(holds(code, R"((v\d+): u32 = hold which=1 v3[^]*store r1\[global_id.x\*4\] \1)"));
}

TEST(CpuPasses, ACountedLoopGetsAFormWithoutItsBoundsChecks) {
    Code code = sum_up_to("group_count.x");
    count_loops(code, eight);
    EXPECT_TRUE(holds(code, R"(load r0\[v\d+\*4\]\n)"));
    EXPECT_TRUE(holds(code, R"(load r0\[v\d+\*4\] if)"));
}

TEST(CpuPasses, OnlyALoopThatLanesLeaveApartNeedsAMask) {
    EXPECT_TRUE(holds(across_lanes(sum_up_to("group_count.x")), "boolx8", 0));
    const Code apart = across_lanes(sum_up_to("global_id.x"));
    EXPECT_TRUE(holds(apart, R"(b1\(v\d+: boolx8)"));
    // A lane that has left keeps its sum, and the counter stays one number.
    EXPECT_TRUE(holds(apart, "u32x8 = select"));
    EXPECT_TRUE(holds(apart, R"(u32 = load r0\[v)"));
}

TEST(CpuPasses, LanesThatPartRunBothArmsUnderMasks) {
    const Code code = across_lanes(parse(R"(
        r0: buffer
        b0:
          v1: bool = less global_id.x, 3
          branch v1, b1, b2
        b1:
          store r0[global_id.x*4] 1
          jump b3
        b2:
          store r0[global_id.x*4] 2
          jump b3
        b3:)"));
    EXPECT_TRUE(holds(code, R"((v\d+): boolx8 = less[^]*scatter \S+ \1, 1)"));
    EXPECT_TRUE(holds(code, R"((v\d+): boolx8 = logical_not[^]*scatter \S+ \1, 2)"));
}

TEST(CpuPasses, NeighboursMoveAsOneVectorAndOthersAsTheProcessorCan) {
    const std::string load = "v2: u32 = gather r0[v1*4] true\n";
    EXPECT_TRUE(holds(with_accesses(load + "scatter r0[v1*4] true, v2", 32), "step=4", 2));
    const std::string chase = load + "v3: u32 = gather r0[v2*8] true\n scatter r0[v1*4] true, v3";
    EXPECT_TRUE(holds(with_accesses(chase, 64), "= gather r0"));
    EXPECT_TRUE(holds(with_accesses(chase, 32), "= gather r0", 0));
    EXPECT_TRUE(holds(with_accesses(chase, 32), R"(u32 = load r0\[v\d+\*8\])", 8));
}

TEST(CpuPasses, LoadsInOnePatternShareItsTest) {
    const Code code = with_accesses(R"(
          v2: u32 = shift_right v1, 1
          v3: u32 = add v2, group_id.y
          v4: u32 = add v3, 100
          v5: u32 = gather r0[v3*4] true
          v6: u32 = gather r0[v4*4] true
          scatter r0[v1*4] true, v5
          scatter r0[v1*4] true, v6)",
                                    32);
    EXPECT_TRUE(holds(code, "u32x8 = subtract"));
}

TEST(CpuPasses, AGatherWhoseLanesTurnOutAlikeStillCompiles) {
    Code code = parse(R"(
        kernel group=64 lanes=8
        r0: group size=64
        b0:
          v1: u32 = gather r0[4] true
          store r0[0] step=4 v1)");
    loop_over_row(code, eight, std::nullopt);
    const Program program{.code = write::write_llvm(code, {}, {.vector_bytes = 64}).text};
    EXPECT_FALSE(backend::cpu::Compiler().compile(program).object_file.empty());
}

TEST(CpuPasses, ARegionWhoseAddressPassesBetweenPartsIsNotPromisedToBeAlone) {
    std::string text = "r0: group size=64\nr1: anywhere\nv0: u64 = start r0\nb0:\n";
    text += "v1: u64 = add v0, 4q\nv2: u32 = load r0[0]\n";
    for (int i = 2; i < 6000; ++i) {
        text += fmt::format("v{0}: u32 = multiply v{1}, v{1}\n", i + 1, i);
    }
    Code code = parse(text + "store r0[4] v6000\nv6001: u32 = load r1[v1]\nstore r0[0] v6001");
    loop_over_row(code, {.group_size = {1, 1, 1}}, std::nullopt);
    cut_into_parts(code, Target::cpu);
    const std::string written = write::write_llvm(code, {}, {}).text;
    EXPECT_NE(written.find("@part1("), written.npos);
    EXPECT_NE(written.find("ptr dereferenceable(64) %r0"), written.npos);
}

TEST(CpuPasses, ARowsInteriorMakesNoTestOfTheThreadsPlace) {
    Stages stages;
    const auto interior = find_interior(parse(R"(
        r0: buffer
        v1: u32 = length r0[i*4]
        b0:
          v2: bool = less global_id.x, v1
          store r0[global_id.x*4] 1 if v2)"),
                                        eight, stages);
    ASSERT_TRUE(interior);
    EXPECT_TRUE(holds(interior.value_or(Interior()).code, R"(store \S+ 1\n)"));
}

TEST(CpuPasses, WhatLivesOverABarrierIsKeptInGroupMemory) {
    Code code = parse(R"(
        r0: buffer
        b0:
          v1: u32 = load r0[local_index*4]
          barrier b1
        b1:
          store r0[0] v1)");
    split_at_barriers(code, 64);
    EXPECT_TRUE(holds(code, "barrier", 0));
    EXPECT_TRUE(holds(code, "r1: group"));
    EXPECT_TRUE(holds(code, R"(store r1[^]*(v\d+): u32 = load r1.*\n  store r0\[0\] \1)"));
}

TEST(CpuPasses, ARowsLoopLeavesNoThreadsInput) {
    Code code = parse("r0: buffer\nb0:\n store r0[global_id.x*4] global_id.y");
    loop_over_row(code, {.rows = true, .axis = 0, .group_size = {64, 1, 1}}, std::nullopt);
    EXPECT_TRUE(holds(code, "global_id", 0));
    EXPECT_TRUE(holds(code, R"((v\d+): u32 = convert v1\n  store r0\[\1\*4\] a2)"));
}

TEST(CpuPasses, GuardsBecomeBranchesAndAGroupsAtomicsPlain) {
    Code code = parse(R"(
        r0: group size=4
        b0:
          v1: bool = less local_index, 3
          v2: u32 = atomic.add r0[0] 5 if v1)");
    branch_on_guards(code);
    EXPECT_TRUE(is(code, R"(
        r0: group size=4
        b0:
          v1: bool = less local_index, 3
          branch v1, b1, b2
        b1:
          v2: u32 = load r0[0]
          v3: u32 = add v2, 5
          store r0[0] v3
          jump b2
        b2:)"));
}

TEST(CpuPasses, ThreadsShareAVectorUnlessOneMayWaitForAnother) {
    const auto lanes_for = [](Code code) {
        hold_loop_values(code);
        return choose_lanes(code, Facts(code), {.vector_bytes = 32}).count;
    };
    EXPECT_GE(lanes_for(sum_up_to("group_count.x")), 8U);
    const Code waits = parse(R"(
        r0: buffer
        b0:
          jump b1
        b1:
          v1: u32 = atomic_load r0[0]
          v2: bool = equal v1, global_id.x
          branch v2, b2, b1
        b2:
          v3: u32 = atomic.add r0[0] 1)");
    EXPECT_TRUE(may_spin(waits));
    EXPECT_EQ(lanes_for(waits), 1U);
}

} // namespace
} // namespace kernlet::compiler::flat
