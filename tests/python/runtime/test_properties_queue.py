"""Random sequences of calls, with few waits between them, against NumPy run in call order."""

import functools

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    consumes,
    initialize,
    rule,
    run_state_machine_as_test,
)

import kernlet as kl

# The order of any two launches shows in the result. Slices bound as vec2u are often misaligned.
MIX = """
@group(0) @binding(0) var<storage, read> x: array<ELEMENT>;
@group(0) @binding(1) var<storage, read_write> y: array<ELEMENT>;
@group(0) @binding(2) var<uniform> a: u32;
@compute @workgroup_size(64)
fn mix(@builtin(global_invocation_id) id: vec3u) { y[id.x] = y[id.x] * 3u + x[id.x] + a; }
"""

lengths = st.sampled_from([7, 64, 65, 300, 20_000, 1, 0])
seeds = st.integers(0, 1000)
buffers, graphs = Bundle("buffers"), Bundle("graphs")
# Which two buffers a command takes, whether it is a copy or a launch, and its uniform.
commands = st.tuples(buffers, buffers, st.sampled_from([1, 2, "copy"]), seeds)


@functools.cache
def kernels(device):
    return {
        width: device.kernel(MIX.replace("ELEMENT", name))
        for width, name in ((1, "u32"), (2, "vec2u"))
    }


def values(seed, length):
    return np.random.default_rng(seed).integers(1 << 32, size=length, dtype=np.uint32)


class Pair:
    """A buffer, and the array that it should equal. Their slices share memory alike."""

    def __init__(self, buffer, model):
        self.buffer, self.model = buffer, model

    def __getitem__(self, key):
        return Pair(self.buffer[key], self.model[key])

    def check(self):
        np.testing.assert_array_equal(self.buffer.numpy(), self.model)


class Queue(RuleBasedStateMachine):
    def __init__(self, device):
        super().__init__()
        self.device, self.live, self.reads = device, [], []

    def keep(self, pair):
        self.live.append(pair)
        return pair

    def issue(self, x, y, width, a):
        """Queues or records a command, and returns what does the same to the model."""
        length = min(len(x.model), len(y.model))
        length -= length % 2 if width == 2 else 0
        x, y = x[:length], y[len(y.model) - length :]
        source, target = x.model, y.model
        if width == "copy":
            y.buffer.write(x.buffer)
            return lambda: np.copyto(target, source.copy())
        launch = functools.partial(kernels(self.device)[width], x.buffer, y.buffer, a)
        if np.shares_memory(source, target):
            with pytest.raises(kl.ArgumentError, match="overlap"):
                launch(threads=length)
            return lambda: None
        launch(threads=length // width)
        return lambda: np.copyto(target, target * 3 + source + a)

    @initialize(target=buffers)
    def first(self):
        return self.create("array", 300, 0)

    @rule(
        target=buffers,
        how=st.sampled_from(["array", "zeros", "shared", "wrap"]),
        length=lengths,
        seed=seeds,
    )
    def create(self, how, length, seed):
        make = getattr(self.device, how)
        if how in ("zeros", "shared"):
            return self.keep(Pair(make(length, np.uint32), np.zeros(length, np.uint32)))
        return self.keep(Pair(make(values(seed, length)), values(seed, length)))

    @rule(target=buffers, pair=buffers, start=st.integers(0, 70), length=lengths)
    def slice(self, pair, start, length):
        return self.keep(pair[start : start + length])

    @rule(pair=buffers, seed=seeds)
    def write(self, pair, seed):
        data = values(seed, len(pair.model))
        pair.buffer.write(data)
        pair.model[:] = data
        data[:] = 0

    @rule(burst=st.lists(commands, min_size=1, max_size=4), times=st.sampled_from([1, 1, 1, 50]))
    def run(self, burst, times):
        for command in burst * times:
            self.issue(*command)()

    @rule(target=graphs, recorded=st.lists(commands, max_size=4))
    def record(self, recorded):
        kernels(self.device)
        with self.device.record() as graph:
            return [graph, [self.issue(*command) for command in recorded]]

    @rule(recording=graphs)
    def replay(self, recording):
        graph, effects = recording
        graph()
        for effect in effects:
            effect()

    @rule(pair=buffers)
    def read_now(self, pair):
        pair.check()

    @rule(pair=buffers)
    def read_later(self, pair):
        self.reads.append((pair.buffer.read(), pair.model.copy()))

    @rule(pair=consumes(buffers))
    def drop_buffer(self, pair):
        self.live.remove(pair)
        pair.buffer = None

    @rule(recording=consumes(graphs))
    def drop_graph(self, recording):
        recording.clear()

    @rule()
    def trim(self):
        self.device.trim()

    def teardown(self):
        for future, expected in self.reads:
            np.testing.assert_array_equal(future.wait(), expected)
        for pair in self.live:
            pair.check()


def test_work_behaves_as_if_it_ran_in_call_order(device):
    run_state_machine_as_test(
        lambda: Queue(device),
        settings=settings(
            stateful_step_count=40,
            derandomize=True,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
