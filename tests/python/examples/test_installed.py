"""Native programs build against the installed Python package, and the set-up finds a Rust."""

import os
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import kernlet as kl
from helpers import DOUBLE, ROOT, run_python, run_script, shell_program


@pytest.fixture
def config():
    if not (Path(kl.__file__).parent / "include").exists():
        pytest.skip("this kernlet runs from its build folder")
    return lambda *flags: run_python(None, "-m", "kernlet", "config", *flags).stdout.strip()


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def build_c(source, config, folder):
    program = folder / f"program{sysconfig.get_config_var('EXE')}"
    output_of("cc", ROOT / source, *shlex.split(config("--cflags", "--libs")), "-o", program)
    return program


def with_library(config, **environment):
    """Windows has no run path, and looks for the library on PATH."""
    if os.name == "nt":
        environment["PATH"] = config("--lib-dir")
    return {**os.environ, **environment}


def test_the_flags_build_a_c_program_that_needs_a_versioned_library(config, tmp_path):
    program = build_c("examples/saxpy.c", config, tmp_path)
    assert output_of(program, env=with_library(config)).endswith(": 2 4 6\n")
    if sys.platform == "linux":
        version = kl.__version__.rpartition(".")[0]
        assert f"[libkernlet.so.{version}]" in output_of("readelf", "-d", program)


def test_a_device_needs_nothing_on_the_path(device, config, tmp_path):
    bare = {"PATH": "", "KERNLET_DEVICE": device.id, "KERNLET_CACHE_BYTES": "0"}
    run_script(None, DOUBLE, KERNLET_CLANG="", **bare)
    program = build_c("examples/saxpy.c", config, tmp_path)
    output = output_of(program, env=with_library(config, KERNLET_CLANG="", **bare))
    assert output.endswith(": 2 4 6\n")


@pytest.mark.parametrize(("language", "source"), [("C", "saxpy.c"), ("CXX", "saxpy.cpp")])
def test_cmake_finds_the_package(config, tmp_path, language, source):
    if language == "CXX" and not Path(config("--lib-dir"), "include/kernlet/kernlet.hpp").exists():
        pytest.skip("this wheel has only the C interface")
    options = [f"-Dkernlet_DIR={config('--cmake-dir')}", f"-DLANGUAGE={language}"]
    output_of("cmake", "-S", ROOT / "tests/package", "-B", tmp_path, *options, f"-DSOURCE={source}")
    output_of("cmake", "--build", tmp_path)
    assert output_of(tmp_path / "user", env=with_library(config)).endswith(": 2 4 6\n")


def find_rust(folders, *arguments):
    path = ":".join([*map(str, folders), os.environ["PATH"]])
    return output_of(ROOT / "scripts/find-rust", *arguments, env={**os.environ, "PATH": path})


def test_a_rust_that_is_too_old_is_passed_over(tmp_path):
    folders = [tmp_path / version for version in ("1.9.0", "1.75.0", "1.100.0")]
    for folder in folders:
        shell_program(folder / "rustc", f"echo rustc {folder.name}")
        shell_program(folder / "cargo", "")
    assert find_rust(folders) == f"{folders[-1]}\n"


@pytest.mark.parametrize(
    ("offered", "suffix"),
    [
        ({"rustc": "1.63.0+dfsg1-2", "rustc-web": "1.96.0+dfsg1-1~deb12u2"}, "-web"),
        ({"rustc": "1.75.0", "rustc-1.85": "1.85.1", "rustc-1.89": "1.89.0"}, "-1.89"),
        ({"rustc": "1.90.0", "rustc-1.90": "1.90.0", "rustc-web": "(none)"}, ""),
    ],
)
def test_the_distributions_rust_is_chosen_by_its_version(tmp_path, offered, suffix):
    cases = "".join(f"{name}) echo '  Candidate: {version}';;" for name, version in offered.items())
    names = f"printf '%s\\n' rustc-doc {' '.join(offered)}"
    shell_program(
        tmp_path / "apt-cache", f"[ $1 = pkgnames ] && {names} || case $2 in {cases} esac"
    )
    assert find_rust([tmp_path], "--package") == f"{suffix}\n"
