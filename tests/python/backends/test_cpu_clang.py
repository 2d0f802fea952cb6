"""Which clang `cpu` takes, and what it says when that one is missing, unfit or dies."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import kernlet as kl
from helpers import DOUBLE, ROOT, pinned_zig, run_script, shell_program

ZIG = shlex.quote(str(pinned_zig()))
PLAIN_CLANG = f'exec {ZIG} clang "$@"'
OLD_CLANG = """
[ "$1" = --version ] && echo "Debian clang version 14.0.6" && exit
echo "clang: error: unknown argument: '$1'"; exit 1
"""

pytestmark = pytest.mark.usefixtures("cache")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNLET_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("KERNLET_CACHE_BYTES", raising=False)
    monkeypatch.delenv("KERNLET_CLANG", raising=False)


@pytest.fixture
def cpu(device):
    if device.backend != "cpu":
        pytest.skip("needs cpu")
    return device


def failure(cpu, **environment):
    script = """
        try:
            kl.kernel(SAXPY)
        except kl.DeviceError as error:
            print(error)
    """
    (line,) = run_script(cpu, script, **environment).splitlines()
    return line


def test_the_pinned_clang_needs_nothing_on_the_path(cpu):
    run_script(cpu, DOUBLE, PATH="", CXX="no-such-compiler")


def test_a_cached_kernel_runs_with_no_compiler(cpu):
    run_script(cpu, DOUBLE)
    run_script(cpu, DOUBLE, PATH="", KERNLET_CLANG="/no/such/clang")


@pytest.mark.parametrize(("name", "body"), [("zig", f'exec {ZIG} "$@"'), ("cc-22", PLAIN_CLANG)])
def test_the_variable_names_the_clang_which_runs_once(cpu, tmp_path, name, body):
    program = shell_program(tmp_path / name, f'echo >> "$0.runs"\n{body}')
    run_script(cpu, DOUBLE, KERNLET_CLANG=program)
    assert Path(f"{program}.runs").read_text() == "\n"


@pytest.mark.parametrize(
    ("body", "fault"),
    [(None, "no program here"), ("exit 1", "no clang"), (OLD_CLANG, "clang 14, which is too old")],
    ids=["missing", "other", "old"],
)
def test_a_bad_variable_is_named(cpu, tmp_path, body, fault):
    program = tmp_path / "tool"
    if body:
        shell_program(program, body)
    message = failure(cpu, KERNLET_CLANG=str(program))
    for part in ("KERNLET_CLANG", str(program), fault, "18 or later"):
        assert part in message


def test_a_killed_clang_gives_one_line(cpu, tmp_path):
    zig = shell_program(tmp_path / "zig", "kill -KILL $$")
    assert "was killed while it compiled saxpy" in failure(cpu, KERNLET_CLANG=zig)


@pytest.mark.parametrize("way", ["crash", "llvm_fatal_error"])
def test_a_crashing_clang_gives_one_line_and_leaves_no_file(cpu, tmp_path, way):
    (tmp_path / "fault.c").write_text(f"#pragma clang __debug {way}\n")
    body = f"""ulimit -c 0; {ZIG} $1 $2 $3 "{tmp_path}/fault.c" -o /dev/null
        ls "$TMPDIR" > "{tmp_path}/files"; exit 1"""
    message = failure(cpu, KERNLET_CLANG=shell_program(tmp_path / "zig", body))
    assert "crashed while it compiled saxpy" in message
    assert {Path(name).stem for name in (tmp_path / "files").read_text().split()} == {
        "kernel",
        "log",
    }


def test_odd_paths_and_an_ignored_sigchld_do_not_stop_the_compiler(cpu, tmp_path):
    folder = tmp_path / "a b $(touch c) 'é"
    folder.mkdir()
    (folder / "zig").symlink_to(pinned_zig())
    script = "import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN)" + DOUBLE
    run_script(cpu, script, KERNLET_CLANG=str(folder / "zig"), TMPDIR=str(folder))
    assert os.listdir(folder) == ["zig"]


def test_a_library_apart_from_python_takes_the_clang_on_the_path(cpu, tmp_path):
    maps = Path("/proc/self/maps").read_text().splitlines()
    loaded = {Path(line.split(maxsplit=5)[-1]) for line in maps}
    for library in loaded:
        if library.name.startswith(("libkernlet.so", "libboost_")):
            shutil.copy(library, tmp_path)
    library = f"-l:libkernlet.so.{kl.__version__.rpartition('.')[0]}"
    flags = [f"-I{ROOT}/include", f"-L{tmp_path}", library, f"-Wl,-rpath-link,{tmp_path}"]
    subprocess.run(["cc", ROOT / "examples/saxpy.c", *flags, "-o", tmp_path / "saxpy"], check=True)

    def output():
        environment = {"PATH": str(tmp_path / "bin"), "LD_LIBRARY_PATH": str(tmp_path)}
        environment |= {"KERNLET_DEVICE": "cpu", "KERNLET_CACHE_BYTES": "0"}
        result = subprocess.run(tmp_path / "saxpy", env=environment, capture_output=True, text=True)
        return result.stdout + result.stderr

    assert "found none. Run pip install ziglang==" in output()
    shell_program(tmp_path / "bin/clang", OLD_CLANG)
    assert "is clang 14, which is too old. Run pip install ziglang==" in output()
    shell_program(tmp_path / "bin/clang", PLAIN_CLANG)
    assert output().endswith(": 2 4 6\n")
