"""Builds the libFuzzer targets and runs each for a while. Needs clang, and atheris for `pickles`.

Usage: python tests/fuzz/run.py [--seconds 60] [cache] [language] [msl] [pickles]
"""

import argparse
import ast
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build" / "fuzz"
TARGETS = ["cache", "language", "msl", "pickles"]
SHADER_SIGNS = {"language": r"kernel void|@compute|#version", "msl": r"kernel void|\[\[kernel"}


def sow(corpus, sign):
    """Starts a corpus with the shaders in the Python tests."""
    for test in (HERE.parent / "python").rglob("*.py"):
        for node in ast.walk(ast.parse(test.read_text())):
            text = node.value if isinstance(node, ast.Constant) else None
            if isinstance(text, str) and re.search(sign, text):
                (corpus / f"{test.stem}-{node.lineno}").write_text(text)


def command_of(target):
    if target == "pickles":
        return [sys.executable, HERE / "pickles.py"]
    configure = ["cmake", "-S", HERE, "-B", BUILD, "-G", "Ninja", "-DCMAKE_CXX_COMPILER=clang++"]
    subprocess.run(configure, check=True)
    subprocess.run(["cmake", "--build", BUILD, "--target", target], check=True)
    return [BUILD / target]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)}; all if left out")
    options = parser.parse_args()
    for target in options.targets or TARGETS:
        command, corpus = command_of(target), BUILD / "corpus" / target
        corpus.mkdir(parents=True, exist_ok=True)
        if target in SHADER_SIGNS:
            sow(corpus, SHADER_SIGNS[target])
        command += [corpus, f"-max_total_time={options.seconds}", "-max_len=4096", "-timeout=20"]
        if subprocess.run([*command, f"-artifact_prefix={BUILD}/{target}-"]).returncode != 0:
            sys.exit(f"{target} failed. Its input is in {BUILD}.")


if __name__ == "__main__":
    main()
