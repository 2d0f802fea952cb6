"""Lets the suite under Wine call compilers and SPIR-V's tools, of which there are only Linux's.

`python linux_tools.py COMMAND...` runs the command, and meanwhile the tools that it asks for.
"""

import os
import re
import secrets
import subprocess
import sys
import threading
from multiprocessing.connection import Client, Listener
from pathlib import Path

WINDOWS = Path(__file__).resolve().parents[3] / "build/windows"
TOOLS = {
    **{name: name for name in ["cmake", "glslangValidator", "spirv-as", "spirv-opt", "spirv-val"]},
    **{name: WINDOWS / "bin" / name for name in ["cc", "c++"]},
}


def to_linux(word):
    """Wine's drive Z: is the root."""
    before, *path = re.split("[Zz]:(?=[/\\\\])", str(word), maxsplit=1)
    return before + "".join(path).replace("\\", "/")


def ask(command, folder, given):
    """Returns the tool's status, its output and its errors."""
    port, key = os.environ["KERNLET_LINUX_TOOLS"].split()
    with Client(("127.0.0.1", int(port)), authkey=key.encode()) as connection:
        connection.send(([*map(to_linux, command)], to_linux(os.path.abspath(folder)), given))
        return connection.recv()


def serve(listener):
    environment = {**os.environ, "CMAKE_TOOLCHAIN_FILE": str(WINDOWS / "toolchain.cmake")}
    while True:
        with listener.accept() as connection:
            (tool, *arguments), folder, given = connection.recv()
            options = {"cwd": folder, "input": given, "env": environment, "capture_output": True}
            done = subprocess.run([TOOLS[tool], *arguments], check=False, **options)
            connection.send((done.returncode, done.stdout, done.stderr))


if __name__ == "__main__":
    key = secrets.token_hex()
    listener = Listener(("127.0.0.1", 0), backlog=64, authkey=key.encode())
    threading.Thread(target=serve, args=[listener], daemon=True).start()
    address = {"KERNLET_LINUX_TOOLS": f"{listener.address[1]} {key}"}
    sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, **address}))
