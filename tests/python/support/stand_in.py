"""`cuda` without a GPU: NVIDIA's own assembler over stand_in_libcuda.cpp.

As a pytest plug-in (`pytest -p stand_in`), it also compiles for `cuda` each kernel that a test
builds on `cpu`, and fails the test if that refuses it or it is laid out otherwise. The PTX is for
compute capability 7.5 and 9.0 by turns.
"""

import ctypes
import itertools
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from importlib import metadata
from pathlib import Path

import pytest

import kernlet as kl

HERE = Path(__file__).resolve().parent
DRIVER, SEARCHED = (
    ("nvcuda.dll", "PATH") if os.name == "nt" else ("libcuda.so.1", "LD_LIBRARY_PATH")
)


def build_library(file, *flags):
    """Builds the stand-in for `file`. Returns the variable with which a new process finds it."""
    name = "libcuda" if file.name == DRIVER else file.name.partition(".")[0]
    source = HERE / f"stand_in_{name}.cpp"
    command = ["c++", "-std=c++17", "-shared", "-fPIC", f"-I{HERE.parents[2] / 'src'}", *flags]
    file.parent.mkdir(exist_ok=True)
    subprocess.run([*command, source, "-o", file], check=True)
    paths = [str(file.parent), os.environ.get(SEARCHED)]
    return {SEARCHED: os.pathsep.join(filter(None, paths))}


def build_driver(folder):
    """Returns the environment variables with which a new process opens `cuda` on the stand-in."""
    return {**build_library(folder / DRIVER), "KERNLET_DEVICE": "cuda"}


def assemble(ptx, arch):
    """What ptxas has against this code; nothing if it is valid."""
    arch += "a" * (f".target {arch}a" in ptx)
    files = metadata.files("nvidia-cuda-nvcc")
    ptxas = next(file.locate() for file in files if file.name in ("ptxas", "ptxas.exe"))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx + "\n")
        command = [ptxas, f"-arch={arch}", "-O0", "kernel.ptx"]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return result.stderr if result.returncode else ""


def layouts(kernel):
    return {name: str(binding.dtype) for name, binding in kernel.bindings.items()}


@pytest.fixture(scope="session", autouse=True)
def compile_for_cuda_too(tmp_path_factory):
    environment = {**os.environ, **build_driver(tmp_path_factory.mktemp("stand-in"))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    original = kl.Device.kernel
    # Tests compile from several threads.
    lock = threading.Lock()

    def kernel(device, *arguments, **options):
        built = original(device, *arguments, **options)
        if device.backend == "cpu":
            if isinstance(options.get("debug"), set):
                options["debug"] = options["debug"] & {"bounds", "assert", "nan"}
            with lock:
                server.stdin.write(pickle.dumps((os.getcwd(), arguments, options)))
                server.stdin.flush()
                answer = pickle.load(server.stdout)
            assert answer == layouts(built), f"on cuda: {answer}"
        return built

    with (
        subprocess.Popen([sys.executable, __file__], env=environment, **pipes) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(kl.Device, "kernel", kernel)
        yield


def serve():
    ctypes.c_int.in_dll(ctypes.CDLL(DRIVER, winmode=0), "stand_in_gpus").value = 2
    # A device reads the variable when it opens.
    devices = {}
    for number, arch in enumerate(["sm_75", "sm_90"]):
        os.environ["KERNLET_CUDA_ARCH"] = arch
        devices[arch] = kl.Device(f"cuda:{number}")
    turns = itertools.cycle(devices.items())
    while sys.stdin.buffer.peek(1):
        folder, arguments, options = pickle.load(sys.stdin.buffer)
        os.chdir(folder)
        try:
            arch, device = next(turns)
            kernel = device.kernel(*arguments, **options)
            answer = assemble(kernel.code, arch) or layouts(kernel)
        except kl.Error as error:
            answer = str(error)
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.flush()


if __name__ == "__main__":
    serve()
