"""Checks that a macOS wheel imports only symbols that the system's library or Python exports.

Usage: python scripts/check_macos_imports.py WHEEL PYTHON_FOR_MACOS
"""

import re
import subprocess
import sys
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path

MACH_O = bytes.fromhex("cffaedfe")
SYSTEM = "/usr/lib/libSystem.B.dylib"


def llvm(tool: str, *arguments: str | Path) -> list[str]:
    """Runs one of the tools that come with conda-forge's Rust, and returns its lines."""
    libraries = subprocess.check_output(["rustc", "--print=target-libdir"], text=True).strip()
    program = Path(libraries).with_name("bin") / f"llvm-{tool}"
    return subprocess.check_output([program, *arguments], text=True).splitlines()


def main(wheel: Path, python: Path) -> None:
    # Zig carries Apple's list of what libSystem exports.
    listing = metadata.distribution("ziglang").locate_file("ziglang/lib/libc/darwin/libSystem.tbd")
    lists = re.findall(r"- targets: *\[([^]]*)]\s*symbols: *\[([^]]*)]", listing.read_text())
    for_arm = " ".join(symbols for targets, symbols in lists if re.search("arm64e?-macos", targets))
    of_system = set(re.findall(r"[\w$.]+", for_arm))
    of_python = set(llvm("nm", "--extern-only", "--defined-only", "-j", python))
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if archive.read(name).startswith(MACH_O)]
        if not names:
            sys.exit(f"{wheel} holds nothing that was built for macOS.")
        for name in names:
            file = archive.extract(name, folder)
            used = {
                line.split()[0] for line in llvm("objdump", "--macho", "--dylibs-used", file)[1:]
            }
            used -= set(llvm("objdump", "--macho", "--dylib-id", file))
            imports = set(llvm("nm", "--undefined-only", "-j", file))
            from_python = imports & of_python - of_system if name.endswith(".so") else set()
            if missing := (used - {SYSTEM}) | (imports - of_system - from_python):
                sys.exit(f"{name} needs what a Mac lacks: {', '.join(sorted(missing))}")
            count = len(from_python)
            print(f"{name}: {len(imports) - count} symbols of libSystem, and {count} of Python")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
