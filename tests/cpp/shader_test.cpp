#include "compiler/translate.hpp"
#include "core/program.hpp"

#include <kernlet/error.hpp>

#include <gtest/gtest.h>

#include <fmt/format.h>

namespace kernlet::compiler {
namespace {

Environment device_with(Target target, Features features) {
    const Limits limits{
        .max_group_memory = 1024, .max_group_threads = 64, .max_group_size = {64, 64, 64}};
    return {target, "small", std::move(features), limits, 0x10300};
}

TEST(Shader, NamesTheFeatureThatADeviceLacks) {
    const std::map<std::string, std::string> uses = {
        {"f16", "var<private> t: f16; fn f() { t = 1; }"},
        {"f64", "var<private> t: f64; fn f() { t = 1; }"},
        {"i16", "var<private> t: u16; fn f() { t = t; }"},
        {"i64", "var<private> t: i64; fn f() { t = 1; }"},
        {"subgroups", "var<private> t: u32; fn f() { t = subgroupAdd(t); }"},
        {"atomic_i64", "var<workgroup> t: atomic<u64>; fn f() { atomicAdd(&t, 1); }"},
        {"atomic_f32", "@group(0) @binding(0) var<storage, read_write> t: atomic<f32>;"
                       "fn f() { atomicAdd(&t, 1); }"}};
    for (const auto& [feature, use] : uses) {
        const Source source = fmt::format("enable f16;{}@compute @workgroup_size(1) fn uses() {{ "
                                          "f(); }}@compute @workgroup_size(1) fn other() {{}}",
                                          use);
        Features others = {"f16", "f64", "i16", "i64", "subgroups", "atomic_i64", "atomic_f32"};
        EXPECT_NO_THROW(translate(source, {.entry = "uses"}, device_with(Target::spirv, others)));
        others.erase(feature);
        const Environment lacking = device_with(Target::spirv, others);
        EXPECT_NO_THROW(translate(source, {.entry = "other"}, lacking));
        try {
            translate(source, {.entry = "uses"}, lacking);
            ADD_FAILURE() << feature;
        } catch (const CompileError& error) {
            const std::string message = error.what();
            EXPECT_NE(message.find(fmt::format("'{}', which small lacks", feature)), message.npos)
                << message;
        }
    }
}

} // namespace
} // namespace kernlet::compiler
