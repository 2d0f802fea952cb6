// The table of operations, the printer and the validator.

#include "compiler/flat/print.hpp"
#include "compiler/flat/validate.hpp"
#include "flat_text.hpp"

namespace kernlet::compiler::flat {
namespace {

TEST(FlatCode, HasARowForEachOperationInOrder) {
    ASSERT_EQ(operations().size(), std::size_t(Op::overlap) + 1);
    for (const Operation& row : operations()) {
        EXPECT_EQ(&row_of(row.op), &row) << row.name;
    }
}

TEST(FlatCode, PrintsAllThatTheTextSaid) {
    const std::string text = R"(kernel group=32x1x1
  r0: buffer read_only
  r1: group size=64
  v1: u32 = length r0[i*16 + 8]
b0:
  v2: bool = less global_id.x, v1
  v3: f32 = load r0[global_id.x*16 + 8] align=8 count=2 if v2
  v4: f32 = extract which=1 v3
  barrier b1(0q, v4)
b1(v5: u64, v6: f32):
  v7: f32 = multiply v6, 0.5f
  v8: u32 = atomic.add r1[local_index] 1
  v9: u64 = add v5, 1q
  v10: bool = less v9, 7q
  branch v10, b1(v9, v7), b2
b2:
  store r1[4] bytes=2 v8
)";
    EXPECT_EQ(print(parse(text)), text);
    EXPECT_EQ(first_fault(parse(text)), "");
}

TEST(FlatCode, IsRefusedForEachRuleThatItBreaks) {
    const std::string test = "b0:\n v1: bool = less local_index, 3\n";
    const std::vector<std::pair<std::string, std::string>> faults = {
        {"b0:\n v1: u32 = add 1, 2q", "b0, add: its types"},
        {"b0:\n v1: f32 = bit_and 1.0f, 2.0f", "its types"},
        {"b0:\n v1: u64 = bitcast 1.0f", "keeps the width"},
        {"b0:\n v1: u32 = add v2, 1\n v2: u32 = add 1, 1", "defined on every way"},
        {test + "branch v1, b1, b2\nb1:\n v2: u32 = add 1, 1\n jump b2\nb2:\n v3: u32 = add v2, 1",
         "b2, add: a value is defined on every way"},
        {"b0:\n jump b1\nb1(v1: u32):", "one value for each parameter"},
        {"b0:\n jump b1(1.0f)\nb1(v1: u32):", "its parameter's type"},
        {"b0:\n branch 1, b1, b2\nb1:\n jump b2\nb2:", "one bool"},
        {test + "branch v1, b1, b2\nb1:\nb2:", "only the last block"},
        {test + "branch v1, b1, b2\nb1:\n branch v1, b1, b2\nb2:", "a loop is entered"},
        {test + "jump b1\nb1:\n branch v1, b1, b2\nb2:\n branch v1, b1, b3\nb3:", "one edge back"},
        {"r0: buffer read_only\nb0:\n store r0[0] 1", "writable"},
        {"r0: buffer\nb0:\n v1: u64 = load r0[0]", "its type's size"},
        {"r0: buffer\nb0:\n v1: u32 = load r0[0] count=2\n store r0[0] v1", "`extract`"},
        {"kernel group=8 lanes=8\nr0: buffer\nb0:\n v1: u32 = ramp 0, 1\n store r0[v1*4] 1",
         "a vector where it takes a scalar"},
    };
    for (const auto& [text, rule] : faults) {
        const std::string fault = first_fault(parse(text));
        EXPECT_NE(fault.find(rule), fault.npos) << text << "\ngave: " << fault;
    }
}

} // namespace
} // namespace kernlet::compiler::flat
