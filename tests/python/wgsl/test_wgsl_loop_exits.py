"""Loops that Mesa 22.3's software driver gets wrong unless kernlet helps it."""

import numpy as np
import pytest

BUFFERS = """
    @group(0) @binding(0) var<storage, read_write> out: array<u32>;
    @group(0) @binding(1) var<storage> rounds: array<u32>;
"""


def test_a_thread_keeps_its_values_while_others_go_on(device):
    kernel = device.kernel(f"""{BUFFERS}
        fn returned(n: u32) -> u32 {{
            var h = 1u;
            for (var i = 1u; ; i++) {{
                if n > 50 {{ h += 100; }}
                h *= 3;
                if i >= n {{ return h; }}
            }}
        }}
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) l: u32) {{
            var broken = 1u;
            var ended = 1u;
            var loaded = 0u;
            var i = 0u;
            while true {{
                if l > 50 {{ broken += 100; }}
                broken *= 3;
                loaded = rounds[i];
                i++;
                var j = 0u;
                loop {{
                    if l > 50 {{ ended += 100; }}
                    ended *= 3;
                    continuing {{ j++; break if j >= rounds[l]; }}
                }}
                ended += 1;
                if i >= rounds[l] {{ break; }}
            }}
            out[l] = broken + 1;
            out[l + 8] = ended;
            out[l + 16] = loaded;
            out[l + 24] = returned(rounds[l]) + 1;
        }}""")
    out, rounds = np.zeros((4, 8), np.uint32), [1, 2, 3, 4, 2, 1, 4, 3]
    kernel(out, rounds, groups=1)
    powers = [3**n + 1 for n in rounds]
    ended = [sum(3 ** (n * i) for i in range(n + 1)) for n in rounds]
    assert out.tolist() == [powers, ended, [rounds[n - 1] for n in rounds], powers]


@pytest.mark.parametrize("size", [(33, 1), (1, 3)])
def test_every_thread_ends_after_a_loop_with_a_barrier(device, size):
    threads = size[0] * size[1]
    kernel = device.kernel(f"""{BUFFERS}
        @compute @workgroup_size{size} fn main(
            @builtin(local_invocation_index) l: u32,
            @builtin(num_workgroups) groups: vec3u,
            @builtin(workgroup_id) group: vec3u,
        ) {{
            var i = 0u;
            loop {{
                workgroupBarrier();
                continuing {{ i++; break if i > (rounds[0] ^ groups.x); }}
            }}
            out[group.x * {threads} + l] = i;
        }}""")
    out = np.zeros(2 * threads, np.uint32)
    kernel(out, [3], groups=2)
    assert (out == 2).all()
