"""The `kernlet` command."""

from __future__ import annotations

import argparse
import errno
import io
import json
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import ArgumentError, Device, Error, __version__, _core, _demo, _source, devices, entries


def _list_devices(_: argparse.Namespace) -> int:
    for device_id in devices():
        try:
            device = Device(device_id)
        except Error as error:
            print(f"{device_id}: cannot be opened. {error}\n")
            continue
        print(f"{device.id}: {device.name}")
        print(f"  kind: {device.kind}")
        print(f"  languages: {', '.join(sorted(device.languages))}")
        print(f"  features: {', '.join(sorted(device.features))}")
        for name, limit in device.limits.items():
            print(f"  {name}: {limit}")
        for m, n, k, given, result in device.matrix_shapes:
            print(f"  matrix shape: {m} x {n} x {k}, {given} to {result}")
        print(f"  warning: {device.warning}\n" if device.warning else "")
    for backend, why in _core.missing_backends().items():
        print(f"{backend}: not available. {why}")
    return 0


def _source_options(arguments: argparse.Namespace) -> dict[str, Any]:
    defines = {
        name: value if equals else None
        for name, equals, value in (define.partition("=") for define in arguments.defines)
    }
    return {"defines": defines, "include_dirs": arguments.include_dirs}


def _check(arguments: argparse.Namespace) -> int:
    device = Device(arguments.device)
    options = _source_options(arguments)
    errors = []

    def report(error: Error) -> None:
        # A fault outside the entry points would otherwise print once for each of them.
        if str(error) not in errors:
            print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
        errors.append(str(error))

    for file in arguments.files:
        print(f"{file}:", flush=True)
        try:
            names: Sequence[str | None] = entries(file, **options)
        except Error as error:
            report(error)
            continue
        # With no entry point, `kernel` raises the error that says so.
        for name in names or [None]:
            try:
                print(
                    device.kernel(file, name, constants=dict(arguments.constants), **options),
                    flush=True,
                )
            except Error as error:
                report(error)
    return 1 if errors else 0


def _compile(arguments: argparse.Namespace) -> int:
    request = _source.request(
        arguments.file,
        arguments.entry,
        constants=dict(arguments.constants),
        **_source_options(arguments),
    )
    suffix = arguments.out.suffix[1:].lower()
    code = _core.compile_to(request, suffix, arguments.arch, arguments.group_size)
    try:
        if arguments.out.exists() and arguments.out.samefile(arguments.file):
            raise ArgumentError(f"{arguments.out} is the source itself. Give -o another file.")
        arguments.out.write_bytes(code)
    except OSError as error:
        raise ArgumentError(f"Cannot write {arguments.out}: {error.strerror}.") from None
    return 0


def _config(arguments: argparse.Namespace) -> int:
    package = Path(_core.__file__).parent
    if not (package / "include").exists():
        raise Error(f"The kernlet in {package} has no headers. Install it with pip.")
    folder = package.as_posix()
    lines = [f"{folder}/cmake/kernlet"] if arguments.cmake_dir else []
    lines += [str(package)] if arguments.lib_dir else []
    flags = [f"-I{folder}/include"] if arguments.cflags else []
    if arguments.libs:
        flags += [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lkernlet"]
    lines += [shlex.join(flags)] if flags else []
    if not lines:
        raise Error("Give --cflags, --libs, --lib-dir or --cmake-dir.")
    print(*lines, sep="\n")
    return 0


def _constant(text: str) -> tuple[str, object]:
    name, _, value = text.partition("=")
    try:
        return name, json.loads(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not like size=64 or fused=true") from None


def _group_size(text: str) -> list[int]:
    sizes = text.split(",")
    if len(sizes) > 3 or not all(
        size.strip().isdecimal() and 0 < int(size) <= 1024 for size in sizes
    ):
        raise argparse.ArgumentTypeError("give up to three sizes from 1 to 1024, such as 8,8")
    return [*map(int, sizes), 1, 1][:3]


def _add_source_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]")
    command.add_argument("-I", dest="include_dirs", action="append", default=[], metavar="FOLDER")
    command.add_argument(
        "-C", dest="constants", action="append", default=[], type=_constant, metavar="NAME=VALUE"
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="kernlet", description="Run compute kernels anywhere.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    commands.add_parser(
        "devices", help="list the devices, and why any back end is missing"
    ).set_defaults(run=_list_devices)

    check = commands.add_parser("check", help="compile every entry point and print its bindings")
    check.add_argument("files", nargs="+", type=Path, metavar="FILE")
    check.add_argument("--device", metavar="ID", help="instead of the default device")
    _add_source_options(check)
    check.set_defaults(run=_check)

    write = commands.add_parser("compile", help="write SPIR-V, PTX or LLVM IR, with no device")
    write.add_argument("file", type=Path, metavar="FILE")
    write.add_argument(
        "-o", dest="out", required=True, type=Path, help="a file that ends in .spv, .ptx or .ll"
    )
    write.add_argument("--entry", metavar="NAME", help="where the file has several")
    write.add_argument("--arch", default="", metavar="sm_90", help="the oldest GPU to run the PTX")
    write.add_argument(
        "--group-size", default=[], type=_group_size, metavar="X,Y,Z", help="for MSL"
    )
    _add_source_options(write)
    write.set_defaults(run=_compile)

    config = commands.add_parser("config", help="print what a C, C++ or Rust build needs")
    config.add_argument("--cflags", action="store_true", help="the compiler's flags")
    config.add_argument("--libs", action="store_true", help="the linker's flags")
    config.add_argument("--lib-dir", action="store_true", help="the library's folder")
    config.add_argument("--cmake-dir", action="store_true", help="the folder for kernlet_DIR")
    config.set_defaults(run=_config)

    commands.add_parser(
        "demo", help="run a job on the default device and check it against NumPy"
    ).set_defaults(run=lambda _: _demo.run(Device()))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    # On Windows a pipe's encoding may lack a path's letters.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = int(arguments.run(arguments))
        sys.stdout.flush()
        return status
    except OSError as error:
        # The second is Windows' word for a closed pipe.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise
        # The reader has seen enough, as `head` does. Python would fail again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Error as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        return 1
