"""Random programs, against an interpreter. KERNLET_TEST_SEEDS=500 tries more of them."""

import os

import numpy as np
import pytest

from random_programs import GROUPS, THREADS, Program


@pytest.mark.parametrize("seed", range(int(os.environ.get("KERNLET_TEST_SEEDS", "10"))))
@pytest.mark.without_debug
def test_a_random_program_agrees_with_its_interpreter(device, seed):
    program = Program(seed)
    out = np.zeros((THREADS * GROUPS, 12), np.uint32)
    inputs = np.uint32(program.inputs)
    device.kernel(program.source())(out, inputs, inputs, groups=GROUPS)
    assert out.tolist() == program.results(), program.source()
