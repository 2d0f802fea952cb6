"""A pytest plug-in for the suite under Wine: the tests that are left out, and Linux's tools."""

import fnmatch
import subprocess
import sys

import pytest

import linux_tools

# Each reason, with its tests.
LEFT_OUT = {}


def pytest_collection_modifyitems(items):
    for reason, patterns in LEFT_OUT.items():
        for item in items:
            if any(fnmatch.fnmatch(item.nodeid.partition("[")[0], f"*{p}") for p in patterns):
                item.add_marker(pytest.mark.skip(reason))


def pytest_configure():
    run_in_windows = subprocess.run

    def run(command, **options):
        if command[0] not in linux_tools.TOOLS:
            return run_in_windows(command, **options)
        given = options.get("input") or b""
        given = given.encode() if isinstance(given, str) else given
        status, *streams = linux_tools.ask(command, options.get("cwd", "."), given)
        print(streams[1].decode(), end="", file=sys.stderr)
        streams = [stream.decode() for stream in streams] if options.get("text") else streams
        done = subprocess.CompletedProcess(command, status, *streams)
        if options.get("check"):
            done.check_returncode()
        return done

    subprocess.run = run
