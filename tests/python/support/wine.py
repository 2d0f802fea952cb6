"""A pytest plug-in for the suite under Wine: the tests that are left out, and Linux's tools."""

import fnmatch
import subprocess
import sys
import tempfile

import pytest

import linux_tools

# Each reason, with its tests.
LEFT_OUT = {
    "Windows has no fork": ["test_process_life.py::*forked*"],
    "it is about Linux's signals, mappings or terminals": [
        "test_no_signal_handler_is_installed",
        "test_running_out_of_mappings_is_named",
        "test_odd_paths_and_an_ignored_sigchld_do_not_stop_the_compiler",
        "test_tune_shows_progress_only_on_a_terminal",
    ],
    "a shell script stands in for clang": [
        "test_the_variable_names_the_clang_which_runs_once",
        "test_a_bad_variable_is_named",
        "test_a_killed_clang_gives_one_line",
        "test_a_crashing_clang_gives_one_line_and_leaves_no_file",
        "test_a_library_apart_from_python_takes_the_clang_on_the_path",
        "test_narrower_vectors_give_the_same",
    ],
    "it tests the set-up of a build on Linux": ["test_installed.py::*rust*"],
    "the DLL has only the C interface": ["test_cpp_blocks_run"],
    "its stand-in is a library for Linux's Vulkan loader": [
        "test_other_gpus.py::*",
        "test_moltenvk.py::*",
    ],
    "a Windows process cannot hide Linux's Vulkan driver": [
        "test_with_no_driver_work_runs_on_cpu",
        "test_with_no_compiler_either_buffers_work_and_a_compile_says_why_not",
    ],
    "NumPy's own result is not close enough, since it has no wider type here": [
        "test_results_are_within_a_few_units_of_numpys[[]*-acosh(x)-float64]"
    ],
    "Wine forgets the rights of a group": [
        "test_a_folder_that_others_may_write_is_left_alone[[]*-group]"
    ],
    "MLX's DLLs do not load under Wine": ["test_a_program_for_mlx_runs_after_install"],
}


def pytest_collection_modifyitems(items):
    for reason, patterns in LEFT_OUT.items():
        for item in items:
            names = [item.nodeid, item.nodeid.partition("[")[0]]
            if any(fnmatch.filter(names, f"*{pattern}") for pattern in patterns):
                item.add_marker(pytest.mark.skip(reason))


def pytest_configure():
    run_in_windows = subprocess.run

    def run(command, **options):
        if command[0] not in linux_tools.TOOLS:
            return run_in_windows(command, **options)
        given = options.get("input") or b""
        given = given.encode() if isinstance(given, str) else given
        status, *streams = linux_tools.ask(
            command, options.get("cwd", tempfile.gettempdir()), given
        )
        print(streams[1].decode(), end="", file=sys.stderr)
        streams = [stream.decode() for stream in streams] if options.get("text") else streams
        done = subprocess.CompletedProcess(command, status, *streams)
        if options.get("check"):
            done.check_returncode()
        return done

    subprocess.run = run
