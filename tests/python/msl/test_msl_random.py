"""Random programs give what a C++ compiler's code gives."""

import numpy as np
import pytest

import msl_programs

SEEDS = range(40)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    functions = {seed: msl_programs.function_for(seed) for seed in SEEDS}
    return functions, msl_programs.expected_of(functions, tmp_path_factory.mktemp("oracle"))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program(device, programs, seed):
    functions, expected = programs
    buffers = msl_programs.inputs()
    kernel = device.kernel(msl_programs.kernel_for(seed, functions[seed]))
    kernel(*buffers, threads=msl_programs.THREADS)
    np.testing.assert_array_equal(buffers, expected[seed], functions[seed])
