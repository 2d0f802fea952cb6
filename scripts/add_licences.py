"""Puts into a wheel the licences of all that is linked into it, from the sources that were built.

Usage: python scripts/add_licences.py WHEEL [RUST_TARGET]
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
DEBIAN = Path("/usr/share/doc")
APACHE = Path("/usr/share/common-licenses/Apache-2.0")

# A part's name, and the name and text of each of its files.
Part = tuple[str, dict[str, bytes]]


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True).strip()


RUST = Path(output_of(ROOT / "scripts/find-rust"))


def part(name: str, files: Iterable[Path]) -> Part:
    texts = {file.name: file.read_bytes() for file in files}
    if not texts:
        sys.exit(f"The licence of {name} was not found, so the wheel cannot be handed on.")
    return name, texts


def installed(package: str, pattern: str) -> list[Path]:
    return [Path(file.locate()) for file in metadata.files(package) or [] if file.match(pattern)]


def first_comment(header: Path) -> dict[str, bytes]:
    return {"NOTICE": header.read_bytes().partition(b"*/")[0] + b"*/\n"}


def crates(folder: Path) -> Iterator[tuple[dict[str, Any], Path]]:
    command = ["metadata", "--quiet", "--locked", "--format-version=1"]
    found = output_of(RUST / "cargo", *command, f"--manifest-path={folder / 'Cargo.toml'}")
    for crate in json.loads(found)["packages"]:
        if crate["source"]:
            yield crate, Path(crate["manifest_path"]).parent


def rust_parts() -> Iterator[Part]:
    for crate, folder in crates(ROOT / "src/compiler/read/wgsl/crate"):
        files = [file for file in folder.iterdir() if re.search("LICENSE|COPY", file.name)]
        standard = [APACHE] if crate["license"] == "Apache-2.0" else []
        yield part(f"{crate['name']}-{crate['version']}", files or standard)
    own = Path(output_of(RUST / "rustc", "--print=sysroot")) / "share/doc/rust"
    files = [*own.glob("COPYRIGHT-library.html"), *own.glob("licenses/*")]
    yield part("rust-std", files or DEBIAN.glob("libstd-rust*-dev/copyright"))


def cpp_parts() -> Iterator[Part]:
    tools = {crate["name"]: folder for crate, folder in crates(ROOT / "cmake/ShaderTools")}
    yield part("glslang", [tools["glslang-sys"] / "native/glslang/LICENSE.txt"])
    yield part("SPIRV-Tools", [APACHE])
    for name, package in [
        ("SPIRV-Headers", "spirv-headers"),
        ("fmt", "libfmt-dev"),
        ("nlohmann-json", "nlohmann-json3-dev"),
        ("xxHash", "libxxhash-dev"),
    ]:
        yield part(name, [DEBIAN / package / "copyright"])
    # The rest of that file is about Boost's other libraries.
    boost = next(DEBIAN.glob("libboost[0-9]*-dev/copyright")).read_bytes()
    yield "Boost", {"LICENSE": re.findall(rb"(?m)^License: BSL-1.0\n((?: .*\n)+)", boost)[-1]}

    yield part("nanobind", installed("nanobind", "licenses/LICENSE"))
    yield "robin-map", first_comment(*installed("nanobind", "tsl/robin_map.h"))
    yield part("NumPy", installed("numpy", "licenses/LICENSE.txt"))
    yield part("glad", [*installed("glad2", "LICENSE"), APACHE])
    (dlpack,) = installed("apache-tvm-ffi", "tvm_ffi/include/dlpack/dlpack.h")
    yield "DLPack", first_comment(dlpack) | {APACHE.name: APACHE.read_bytes()}


def zig_parts(target: str) -> Iterator[Part]:
    """What Zig links in where a system's compiler would leave it to the system."""
    files = {
        "zig": "LICENSE",
        "libc++": "lib/libcxx/LICENSE.TXT",
        "libc++abi": "lib/libcxxabi/LICENSE.TXT",
        "musl": "lib/libc/musl/COPYRIGHT",
    }
    if "windows" in target:
        files |= {"libunwind": "lib/libunwind/LICENSE.TXT", "mingw-w64": "lib/libc/mingw/COPYING"}
    for name, file in files.items():
        yield part(name, installed("ziglang", f"licenses/ziglang/{file}"))


def main(wheel: Path, target: str) -> None:
    parts = [*rust_parts(), *cpp_parts(), *(zig_parts(target) if target else [])]
    with tempfile.TemporaryDirectory() as unpacked:
        output_of(sys.executable, "-m", "wheel", "unpack", "-d", unpacked, wheel)
        (information,) = Path(unpacked).glob("*/*.dist-info")
        for name, texts in parts:
            folder = information / "licenses/third-party" / name
            folder.mkdir(parents=True)
            for file, text in texts.items():
                (folder / file).write_bytes(text)
        output_of(sys.executable, "-m", "wheel", "pack", "-d", wheel.parent, information.parent)


if __name__ == "__main__":
    main(Path(sys.argv[1]), "".join(sys.argv[2:]))
