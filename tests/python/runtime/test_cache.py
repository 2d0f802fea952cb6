"""The folder of compiled kernels never changes a result, whatever state it is in."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from helpers import run_script

STORE = """
@group(0) @binding(0) var<storage, read_write> out: i32;
override extra: i32 = 0;
@compute @workgroup_size(1) fn same() { out = VALUE + extra; }
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNLET_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("KERNLET_CACHE_BYTES", raising=False)
    return tmp_path / "cache"


def result_of(device, source, **options):
    device.trim()  # Or the device would not look in the folder again.
    out = device.zeros(1, np.int32)
    device.kernel(source, **options)(out, threads=1)
    return out.numpy()[0]


def stored(device, value):
    return result_of(device, STORE.replace("VALUE", str(value)))


def files_of(cache):
    """Each file's inode, which changes when the file is written again."""
    return {path: path.stat().st_ino for path in cache.iterdir()}


def only_file(cache):
    (path,) = cache.iterdir()
    return path


def test_eight_processes_on_one_cold_cache(device, cache):
    script = f"""
        out = kl.zeros(1, np.int32)
        kl.kernel({STORE.replace("VALUE", "7")!r})(out, threads=1)
        print(out.numpy()[0])
    """
    with ThreadPoolExecutor(8) as threads:
        printed = list(threads.map(lambda _: run_script(device, script), range(8)))
    assert printed == ["7\n"] * 8
    before = files_of(cache)
    assert len(before) == 1
    assert stored(device, 7) == 7
    assert files_of(cache) == before


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


def test_a_damaged_file_is_built_again(device, cache):
    assert stored(device, 1) == 1
    other = only_file(cache).read_bytes()
    only_file(cache).unlink()
    assert stored(device, 2) == 2
    path = only_file(cache)
    whole = path.read_bytes()
    half = len(whole) // 2
    for damaged in (b"", whole[:half], flipped(whole, half), whole + b"\0", other):
        path.write_bytes(damaged)
        assert stored(device, 2) == 2
        assert path.read_bytes() != damaged
    path.unlink()
    path.mkdir()
    assert stored(device, 2) == 2
    assert only_file(cache) == path


def test_a_folder_that_cannot_be_written_or_made(device, cache, monkeypatch):
    assert stored(device, 1) == 1
    cache.chmod(0o500)
    assert (stored(device, 1), stored(device, 2)) == (1, 2)
    cache.chmod(0o700)
    # Permissions do not stop root, but these do.
    for path in (next(cache.iterdir()) / "below", "/proc/self"):
        monkeypatch.setenv("KERNLET_CACHE_DIR", str(path))
        assert stored(device, 3) == 3


def let_others_write(folder, who):
    if os.name != "nt":
        assert folder.stat().st_mode & 0o777 == 0o700
        return folder.chmod({"group": 0o770, "everyone": 0o707}[who])
    system, security, list_of_rights = ctypes.windll.advapi32, ctypes.c_void_p(), 4
    rights = f"D:(A;;FA;;;BA)(A;;FA;;;{'BU' if who == 'group' else 'WD'})"
    assert system.ConvertStringSecurityDescriptorToSecurityDescriptorW(
        rights, 1, ctypes.byref(security), None
    )
    assert system.SetFileSecurityW(str(folder), list_of_rights, security)


@pytest.mark.parametrize("who", ["group", "everyone"])
def test_a_folder_that_others_may_write_is_left_alone(device, cache, who):
    assert stored(device, 1) == 1
    path = only_file(cache)
    os.utime(path, (0, 0))
    before = files_of(cache)
    let_others_write(cache, who)
    assert stored(device, 1) == 1
    assert files_of(cache) == before
    assert path.stat().st_mtime == 0  # A load would have renewed it.


def test_the_size_bound_drops_the_least_recently_used(device, cache, monkeypatch):
    paths = []
    for value in (1, 2):
        assert stored(device, value) == value
        (added,) = set(cache.iterdir()) - set(paths)
        os.utime(added, (value, value))
        paths.append(added)
    foreign = cache / "notes.txt"
    foreign.write_bytes(bytes(1 << 20))
    limit = paths[0].stat().st_size * 5 // 2
    monkeypatch.setenv("KERNLET_CACHE_BYTES", str(limit))
    assert (stored(device, 1), stored(device, 3)) == (1, 3)
    assert [path.exists() for path in (*paths, foreign)] == [True, False, True]
    assert sum(path.stat().st_size for path in cache.iterdir() if path != foreign) <= limit


def test_a_bound_of_zero_turns_the_cache_off(device, cache, monkeypatch):
    monkeypatch.setenv("KERNLET_CACHE_BYTES", "0")
    assert stored(device, 1) == 1
    assert not cache.exists()


def test_kernels_of_one_name_each_run_their_own_code(device, cache, tmp_path):
    shader, included = tmp_path / "same.wgsl", tmp_path / "value.wgsl"
    shader.write_text('#include "value.wgsl"\n' + STORE)

    def with_include(value):
        included.write_text(f"const VALUE = {value};")
        os.utime(included, (0, 0))
        return result_of(device, shader)

    def results():
        return [
            stored(device, 1),
            stored(device, 2),
            result_of(device, STORE.replace("VALUE", "2"), constants={"extra": 1}),
            result_of(device, STORE, defines={"VALUE": 4}),
            with_include(5),
            with_include(6),
        ]

    assert results() == [1, 2, 3, 4, 5, 6]
    cold = files_of(cache)
    assert len(cold) == 6
    assert results() == [1, 2, 3, 4, 5, 6]
    assert files_of(cache) == cold
