"""Kernels of any length, in the shapes that make compilers slow. `SALT` stands for any number."""

from __future__ import annotations

from collections.abc import Callable

FRAME = """
@group(0) @binding(0) var<storage, read_write> o: array<u32>;
@group(0) @binding(1) var<storage> a: array<u32>;
@group(0) @binding(2) var image: texture_2d<f32>;
var<workgroup> tile: array<u32, 64>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
    let i = id.x;
    var h = a[i] + SALT;
    var x = f32(h);
    BODY
    o[i] = h + bitcast<u32>(x);
}
"""
LINES = {
    "arithmetic": "h = h * Ku + (h >> 3u);",
    "sin, pow and exp": "x = sin(x + K) * pow(abs(x), 0.K1) + exp(-x * x);",
    "updates": "o[i + Ku] += o[i + 7 * Ku + 1] + h;",
    "gathers": "h += a[h + Ku];",
    "branches": "if h % 3 == Ku % 3 { h += a[i + Ku]; } else { o[i + Ku] = h; }",
    "early returns": "h += a[i + Ku]; if h == Ku { return; }",
    "loops": "for (var k = 0u; k < h % 8; k++) { h += a[i + k + Ku]; }",
    "barriers": "tile[i % 64] = h; workgroupBarrier(); h += tile[(i + Ku) % 64]; "
    "workgroupBarrier();",
    "texels": "x += textureLoad(image, vec2(i, Ku), 0).x;",
}


def repeated(line: str, count: int) -> str:
    return "\n".join(line.replace("K", str(k + 1)) for k in range(count))


def in_frame(line: str, around: str = "BODY") -> Callable[[int], str]:
    return lambda count: FRAME.replace("BODY", around.replace("BODY", repeated(line, count)))


SHAPES = {name: in_frame(line) for name, line in LINES.items()} | {
    "a switch": in_frame("case Ku: { h = a[i + Ku]; }", "switch h { BODY default: {} }")
}
