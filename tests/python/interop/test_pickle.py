import copy
import pickle
import pickletools
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import kernlet as kl
from helpers import SAXPY, run_script

PARTICLE = np.dtype(
    {
        "names": ["pos", "tag"],
        "formats": [("f4", (3,)), [("id", "u2"), ("weight", ml_dtypes.bfloat16)]],
        "offsets": [0, 16],
        "itemsize": 32,
    }
)

# Format 1, as pickle's text protocol spells it. Every later release must load these two.
KERNEL_1 = (
    b"ckernlet._pickle\nload_kernel\n(I1\n(d"
    b"Vcode\nc_codecs\nencode\n(V"
    b'#include "slots.wgsl"\\u000aoverride step: f32;\\u000a'
    b"@compute @workgroup_size(1) fn advance() { x[0] += step * TIMES; }\nVlatin1\ntRs"
    b"Vbinary\nI00\nsVpath\nVshaders/advance.wgsl\ns"
    b"Vincludes\n(dVshared/slots.wgsl\nc_codecs\nencode\n(V"
    b"@group(0) @binding(0) var<storage, read_write> x: array<f32>;\nVlatin1\ntRss"
    b"Ventry\nVadvance\nsVlanguage\nVwgsl\nsVconstants\n(dVstep\nF0.5\nss"
    b"Vdefines\n(dVTIMES\nV3\nssVinclude_dirs\n(lVshared\nasVchecked\nI00\nsVlabel\nVmover\nstR."
)
# Format 2, whose `exact` is to be filled in.
KERNEL_2 = (
    b"ckernlet._pickle\nload_kernel\n(I2\n(d"
    b"Vcode\nc_codecs\nencode\n(V@group(0) @binding(0) var<storage, read_write> n: atomic<u32>;"
    b"@compute @workgroup_size(8) fn count() { atomicAdd(&n, 1); }\nVlatin1\ntRs"
    b"Vbinary\nI00\nsVpath\nV\nsVincludes\n(dsVentry\nVcount\nsVlanguage\nVwgsl\nsVconstants\n(ds"
    b"Vdefines\n(dsVinclude_dirs\n(lsVchecked\nI00\nsVlabel\nVcount\ns"
    b"Vexact\nI0%d\nsVdebug\nI00\nstR."
)
BUFFER_1 = (
    b"ckernlet._pickle\nload_buffer\n(I1\n(dVshape\n(lI2\nas"
    b"Vdtype\n(dVsize\nI4\nsVfields\n(l(lVn\naI2\naVuint16\na(laa(lVrg\naI0\naVuint8\na(lI2\naaass"
    b"Vdata\nc_codecs\nencode\n(VABCDEFGH\nVlatin1\ntRstR."
)


@pytest.fixture(autouse=True)
def default_device(request, monkeypatch):
    for name in {"device"} & set(request.fixturenames):
        monkeypatch.setenv("KERNLET_DEVICE", request.getfixturevalue(name).id)


@pytest.mark.parametrize(
    "values",
    [
        np.arange(6, dtype=np.float32).reshape(2, 3),
        np.array(7, np.int64),
        np.zeros((0, 3), np.uint16),
        np.array([True, False, True]),
        np.array([1.5, -2, 3], ml_dtypes.bfloat16),
        np.array([1j], np.complex128),
        np.array([((1, 2, 3), (4, 0.5))] * 2, PARTICLE),
        np.frombuffer(b"abcdef", "V3"),
    ],
    ids=lambda values: f"{values.dtype.name}{values.shape}",
)
def test_a_buffer_comes_back_with_its_shape_dtype_and_values(device, values):
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        loaded = pickle.loads(pickle.dumps(device.array(values), protocol))
        assert loaded.device is device
        np.testing.assert_array_equal(loaded.numpy(), values, strict=True)


def test_a_view_takes_only_its_own_bytes_after_queued_work(device):
    x, y = device.array(np.arange(10_000, dtype=np.float32)), device.shared(10_000)
    device.kernel(SAXPY)(x, y, 2, threads=len(y))
    pickled = pickle.dumps(y[3:6])
    assert len(pickled) < 200
    assert pickle.loads(pickled).numpy().tolist() == [6, 8, 10]


def test_a_buffers_bytes_can_travel_out_of_band(device):
    values, parts = np.arange(10_000, dtype=np.int32), []
    pickled = pickle.dumps(device.array(values), 5, buffer_callback=parts.append)
    assert len(pickled) < 200
    for received in parts, [bytes(part) for part in parts]:
        np.testing.assert_array_equal(pickle.loads(pickled, buffers=received).numpy(), values)


def test_a_kernel_carries_its_files_and_options_to_another_process(device, tmp_path):
    folder = tmp_path / "sources"
    (folder / "lib").mkdir(parents=True)
    files = {
        "main.wgsl": '#include "near.wgsl"\n#include <far.wgsl>\noverride step: i32;\n'
        "@compute @workgroup_size(1) fn other() {}\n"
        "@compute @workgroup_size(1) fn add() { x[0] += far() + step + EXTRA; }",
        "near.wgsl": "@group(0) @binding(0) var<storage, read_write> x: array<i32>;",
        "lib/far.wgsl": '#include "../hundred.wgsl"\nfn far() -> i32 { return HUNDRED; }',
        "hundred.wgsl": "#define HUNDRED 100",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    kernel = device.kernel(
        folder / "main.wgsl",
        "add",
        constants={"step": 20},
        defines={"EXTRA": 3},
        include_dirs=[folder / "lib"],
        label="adder",
    )
    (tmp_path / "pickle").write_bytes(pickle.dumps((kernel, device.array([4000]))))
    folder.rename(tmp_path / "moved")
    script = f"""
        import pathlib, pickle
        kernel, x = pickle.loads(pathlib.Path({str(tmp_path / "pickle")!r}).read_bytes())
        kernel(x, threads=1)
        print(kernel.label, kernel.device.id, x.device.id, x.numpy()[0])
    """
    assert run_script(kl.Device("cpu"), script) == "adder cpu cpu 4123\n"


def test_an_msl_kernel_keeps_its_constants_and_its_checks(device):
    source = """
        constant float2 pair [[function_constant(0)]];
        constant bool flip [[function_constant(1)]];
        kernel void fill(device float* x, uint i [[thread_position_in_grid]]) {
            x[i] = flip ? pair.y : pair.x;
        }
    """
    kernel = device.kernel(source, constants={0: (1, 2.5), "flip": True}, checked=True)
    loaded, x = pickle.loads(pickle.dumps(kernel)), device.zeros(2)
    loaded(x, threads=2)
    assert x.numpy().tolist() == [2.5, 2.5]
    with pytest.raises(kl.KernelError):
        loaded(x, threads=3).wait()


@pytest.mark.parametrize(("debug", "kept"), [(True, True), ({"nan", "bounds"}, ["bounds", "nan"])])
def test_a_kernel_keeps_debug_and_exact(device, debug, kept):
    kernel = device.kernel(SAXPY, debug=debug, exact=True)
    request = pickle.loads(pickle.dumps(kernel))._request()
    assert (request.debug, request.exact) == (kept, True)


def test_a_process_compiles_each_kernel_once_whichever_thread_loads_it(device):
    first, second = (pickle.dumps(device.kernel(SAXPY, label=label)) for label in ("one", "two"))
    with ThreadPoolExecutor(8) as pool:
        kernels = set(pool.map(pickle.loads, [first, second] * 16))
    assert sorted(kernel.label for kernel in kernels) == ["one", "two"]


def test_copies_stay_on_their_device(device, monkeypatch):
    monkeypatch.setenv("KERNLET_DEVICE", "cpu")
    state = {"kernel": device.kernel(SAXPY), "x": device.array([1.0])}
    duplicate, shallow = copy.deepcopy(state), copy.copy(state["x"])
    state["x"].write([2.0])
    assert {item.device for item in (*duplicate.values(), shallow)} == {device}
    assert duplicate["x"].numpy() == shallow.numpy() == 1


def test_format_1_still_loads(device):
    kernel, x = pickle.loads(KERNEL_1), device.zeros(1)
    kernel(x, threads=1)
    assert (kernel.label, x.numpy()[0]) == ("mover", 1.5)
    records = pickle.loads(BUFFER_1).numpy()
    assert records["n"].tolist() == [0x4443, 0x4847]
    assert records["rg"].tolist() == [[0x41, 0x42], [0x45, 0x46]]


def test_a_stored_kernel_keeps_its_surplus_threads(device):
    def threads_of(pickled):
        count = np.zeros(1, np.uint32)
        pickle.loads(pickled)(count, threads=3)
        return count[0]

    format_1 = KERNEL_2.replace(b"(I2", b"(I1").replace(b"Vexact\nI0%d\nsVdebug\nI00\ns", b"")
    assert [threads_of(each) for each in (format_1, KERNEL_2 % 0, KERNEL_2 % 1)] == [8, 8, 3]
    source = pickle.loads(format_1)._request().code.decode()
    kernels = [device.kernel(source, exact=exact) for exact in (None, False, True)]
    assert [threads_of(pickle.dumps(kernel)) for kernel in kernels] == [3, 8, 3]


def test_a_pickle_names_nothing_but_its_loader(device):
    for thing in device.kernel(SAXPY), device.zeros(2, PARTICLE):
        operations = pickletools.genops(pickle.dumps(thing, 3))
        names = [argument for operation, argument, _ in operations if operation.name == "GLOBAL"]
        assert names == [f"kernlet._pickle load_{type(thing).__name__.lower()}"]


@pytest.mark.parametrize(
    ("pickled", "old", "new", "message"),
    [
        (KERNEL_1, b"(I1\n", b"(I99\n", "(?s)format 99.*Upgrade"),
        (BUFFER_1, b"(I1\n", b"(I99\n", "(?s)format 99.*Upgrade"),
        (KERNEL_1, b"(I1\n", b"(Vone\n", "damaged.*version"),
        (KERNEL_1, b"Ventry", b"Ventrx", "damaged.*fields"),
        (KERNEL_1, b"F0.5", b"Vhalf", "damaged.*'constants'"),
        (BUFFER_1, b"ABCDEFGH", b"ABCD", "damaged.*do not agree"),
        (BUFFER_1, b"uint16", b"uint17", "damaged.*do not agree"),
        (BUFFER_1, b"Vsize", b"Vsiz", "damaged.*do not agree"),
        (BUFFER_1, b"(lI2\nas", b"(lI-1\nas", "damaged.*'shape'"),
    ],
    ids=range(9),
)
def test_a_newer_or_damaged_pickle_is_a_clear_error(pickled, old, new, message):
    with pytest.raises(kl.ArgumentError, match=message):
        pickle.loads(pickled.replace(old, new, 1))
