"""Mistakes that people make, and what they are told. In each, § marks the place of the caret."""

import re

import pytest

import kernlet as kl

HEAD = """alias Colour = vec3f;
struct Body { at: vec3f, mass: f32 }
@group(0) @binding(0) var<storage, read_write> x: array<f32>;
@group(0) @binding(1) var<storage> given: array<u32>;
@group(0) @binding(2) var picture: texture_2d<f32>;
@group(0) @binding(3) var smoothly: sampler;
@group(1) @binding(0) var canvas: texture_storage_2d<rgba8unorm, write>;
var<workgroup> count: atomic<u32>;
fn twice(v: f32) -> f32 { return 2 * v; }
fn clear(p: ptr<function, f32>) { *p = 0; }
"""
MAIN = "@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {"
STATEMENTS = {
    "x[0] = id.x §* x[1];": "a u32 cannot multiply an f32. Write f32(id.x).",
    "x[0] = x[1] * 2 §+ (id.x + 1);": "a u32 cannot be added to an f32. Write f32((id.x + 1)).",
    "x[0] = id.x §* 0.5;": "a u32 cannot multiply a float. Write f32(id.x).",
    "let v = vec2f(id.xy) §/ id.z;": "a vec2<f32> cannot be divided by a u32. Write f32(id.z).",
    "let v = id §- vec3f(x[0]);": "cannot be subtracted from a vec3<u32>. Write vec3<f32>(id).",
    "var i = 0; if i §< id.x {}": "an i32 cannot be compared with a u32. Write i32(id.x).",
    "var c: Colour; let d = c §+ vec2(x[0]);": "a vec2<f32> cannot be added to a Colour",
    "var b: Body; §let same = b == b;": "does not take values of these types",
    "let b = id §< 3u;": "Write vec3<u32>(3u).",
    "§if id.x && true {}": "take a bool on each side",
    "const c = 1u §* 2f;": "a u32 cannot multiply an f32. Write f32(1u).",
    "x[0] = §id.x;": "this is a u32, where an f32 is needed. Write f32(...).",
    "let i = id.x;\nx[0] = twice(§i);": "this is a u32, where an f32 is needed",
    "let §i: u32 = 1.5;": "this is a float, where a u32 is needed",
    "let b = Body(vec3f(), §id.x);": "this is a u32, where an f32 is needed",
    "var v: f32; clear(§v);": "Put & before a variable",
    "§x[0] = vec2(x[1]);": "a vec2<f32> cannot be assigned to an f32",
    "§given[0] = 1;": "var<storage, read_write>",
    "let a = 1; §a = 2;": "with `var` instead of `let`",
    "var v: vec3f; §v.xy = vec2f();": "requires swizzle_assignment;",
    "§if id.x {}": "a condition must be a bool, but this is a u32",
    "x[0] = §x[x[1]];": "an index must be an integer, but this is an f32",
    "var a = array(1, 2); §a[2] = 0;": "this index is outside an array<i32, 2>",
    "var s = 1.0; §x[0] = s[0] + 1;": "only an array, a vector or a matrix can be indexed",
    "var b: Body; let c = b §* 2.0;": "a Body cannot multiply a float",
    "x[0] = §twice(1, 2);": "`twice` takes 1 argument, but is given 2",
    "§clear();": "`clear` takes 1 argument, but is given 0",
    "x[0] = sqrt(§id.x);": "It takes f32, f16, f64, or a vector of them.",
    "let v = §vec3f(x[0], x[1]);": "vec3<f32> takes 3 components, but is given 2",
    "x[0] = §select(x[0], 1.0, id.x);": "is given an f32, an f32 and a u32",
    "x[0] = §missing;": "`missing`",
    "var b: Body; x[0] = b.§weight;": "`weight`",
    "let n = arrayLength(§x);": "point to it with &",
    "let n = §count;": "Use atomicLoad",
    "let n = §id.x / 0;": "division by zero",
    "let n = §id.x << 32;": "less than the width",
    "const v = vec2(1) §+ vec3(1);": "a vec3<integer> cannot be added to a vec2<integer>",
    "const n = §id.x;": "is no constant",
    "const c = §bitcast<f32>(0x7f800000u);": "no finite value",
    "x[0] = id.x > 0 §? 1.0 : 2.0;": "select(if_false, if_true, condition)",
    "let §filter = 1;": "reserved keyword",
    "let c = §textureLoad(picture, vec2f(), 0);": "but this is a vec2<f32>",
    "let c = §textureSample(picture, smoothly, vec2f());": "Use textureSampleLevel.",
    "§textureStore(canvas, id, vec4f());": "coordinates are a vec2",
    "let n = atomicCompareExchangeWeak(&count, 0, 1) §+ 1;": (
        "a result of atomicCompareExchangeWeak"
    ),
    "let n: f32 = 1; x[0] = §frexp(n);": "this is a result of frexp, where an f32",
    "x[0] = f32(§id);": "a vec3<u32> cannot be converted to an f32",
    "float §n = 1;": "A declaration starts with let, var or const.",
    "§return 1;": "`main` has no return type",
}
BY_OVERRIDE = "depends on an override, so only a var<workgroup>"
DECLARATIONS = {
    "const A = array(§frexp(1e300));": "Keep its members instead",
    "var<private> parts = §modf(1.5);": "Keep its members instead",
    "override n = 2; fn f() { var a: §array<f32, n>; }": f"array<f32, n> {BY_OVERRIDE}",
    "override n = 2; alias Row = array<f32, n + 1>; var<private> a: §Row;": f"Row {BY_OVERRIDE}",
    "override n = 2; struct S { a: §array<f32, 2 * n> }": BY_OVERRIDE,
    "override n = 2; var<workgroup> a: array<§array<f32, n>, 2>;": BY_OVERRIDE,
    "override n = 2; @group(2) @binding(0) var<storage> a: §array<f32, n>;": BY_OVERRIDE,
    "override n = 2; var<workgroup> a: array<f32, n>; fn f() { §var b = a; }": "array<..., n>",
    "override n = 2; var<workgroup> a: array<f32, n + 1>;"
    "fn f() { let §p: ptr<workgroup, array<f32, n + 1>> = &a; }": "Name it with an alias",
    "§fn f(v: f32) -> f32 { if v > 0 { return v; } }": "`f` must return an f32 on every path",
    "fn f() { §f(); }": "WGSL has no recursion",
    "@group(0) @binding(4) §var<uniform> u: array<f32, 4>;": "those of array<f32, 4> lie 4",
    "struct S { a: f32, b: array<vec4f, 2>, c: f32, d: T } struct T { e: f32 }\n"
    "@group(0) @binding(4) §var<uniform> u: S;": "the member `d` of S needs @align(16)",
    "@group(0) @binding(4) §var<storage> u: array<bool>;": "Use u32 for a bool.",
    "§struct S { a: array<f32>, b: f32 }": "`a` has no fixed length",
    "§var<storage> u: f32;": "`u` needs a @group and a @binding",
    "§var u: f32;": "needs an address space",
    "§var<workgroup> u: f32 = 1;": "Only var<private> can.",
    "§var<workgroup> u: array<f32>;": "only data of a fixed size",
    "@compute @workgroup_size(1) fn §f(@builtin(workgroup_id) g: u32) {}": "is a vec3<u32>",
    "@compute @workgroup_size(1) fn §f(n: u32) {}": "Pass data in a uniform.",
}
INTERNAL = re.compile(r"\[\d+\]|[A-Z]\w+ \{|Capabilit|Abstract|::|[Nn]aga|kernlet_|__|wgpu")


def check(device, marked, words):
    before = marked[: marked.index("§")].split("\n")
    source = marked.replace("§", "")
    with pytest.raises(kl.CompileError) as caught:
        device.kernel(source, "main")
    message, quoted, caret = str(caught.value).split("\n")
    assert words in message and not INTERNAL.search(message)
    assert caught.value.line == len(before)
    assert quoted.partition(" | ")[2] == source.split("\n")[len(before) - 1].strip()
    assert caret.partition(" | ")[2] == " " * len(before[-1].lstrip()) + "^"


@pytest.mark.parametrize(("statement", "words"), STATEMENTS.items(), ids=range(len(STATEMENTS)))
def test_in_a_function(device, statement, words):
    check(device, f"{HEAD}{MAIN}\n    x[2 * 2] = mix(1.0,\n2.0, 0.5);\n  {statement}\n}}", words)


@pytest.mark.parametrize(("text", "words"), DECLARATIONS.items(), ids=range(len(DECLARATIONS)))
def test_in_a_declaration(device, text, words):
    check(device, f"{HEAD}{text}\n{MAIN}}}", words)


def test_an_unknown_extension_is_named(device):
    check(device, f"requires §buffer_view;\n{MAIN}}}", "language extension `buffer_view`")


def test_the_caret_passes_comments_and_macros(device):
    line = "x[0] = /* größe * */ TWO + id.x §* x[1];"
    check(device, f"#define TWO (1.0 + 1.0)\n{HEAD}{MAIN}\n{line}\n}}", "cannot multiply")


def test_what_a_macro_wrote_has_its_line_and_no_caret(device):
    source = f"#define SCALED id.x * x[1]\n{HEAD}{MAIN}\nx[0] = SCALED;\n}}"
    with pytest.raises(kl.CompileError, match=r"cannot multiply.*\n +13 \| x\[0\] = SCALED;$"):
        device.kernel(source)


def test_a_long_line_is_quoted_around_its_caret(device):
    with pytest.raises(kl.CompileError) as caught:
        device.kernel(f"{HEAD}{MAIN} {'x[0] = 1; ' * 100} x[0] = missing; {'x[0] = 1; ' * 100} }}")
    _, quoted, caret = str(caught.value).split("\n")
    assert len(quoted) < 250 and quoted[caret.index("^") :].startswith("missing")


def test_a_group_that_is_too_large_has_a_place(device):
    check(device, "@compute @workgroup_size(64, 64, 64)\nfn §main() {}", "max_group_threads")
