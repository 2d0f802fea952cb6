"""The code in the README and the docs runs. A page's Python blocks make one script."""

import re
import subprocess
from pathlib import Path

import pytest

import kernlet
from helpers import ROOT, run_python

PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").rglob("*.md"))]
# Named in the docs, but made by a build or belonging to other projects.
ELSEWHERE = {"dist/", "gpu.hpp"}


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL
    )


def pages_with(language):
    return [pytest.param(page, id=page.stem) for page in PAGES if blocks(page, language)]


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_blocks_run(page, tmp_path, monkeypatch):
    """A `print(...)  # text` line, or an `output` block, also checks that it is printed."""
    script = "\n".join(blocks(page, "python"))
    (tmp_path / "page.py").write_text(script, "utf-8")
    monkeypatch.chdir(tmp_path)
    result = run_python(None, "page.py", timeout=300)
    assert result.returncode == 0, result.stderr
    for shown in re.findall(r"print\(.*\)  # (.+)", script) + blocks(page, "output"):
        assert shown in result.stdout


@pytest.mark.parametrize("page", pages_with("cpp"))
def test_cpp_blocks_run(page, tmp_path):
    """Each block is a whole program."""
    folders = [Path(kernlet.__file__).parent, ROOT / "build"]
    library = next(path for folder in folders if (path := folder / "libkernlet.so").exists())
    for block in blocks(page, "cpp"):
        command = ["c++", "-std=c++20", f"-I{ROOT / 'include'}", "-x", "c++", "-", "-x", "none"]
        command += [library, f"-Wl,-rpath,{library.parent}", "-o", tmp_path / "page"]
        subprocess.run(command, input=block, text=True, check=True)
        assert subprocess.run([tmp_path / "page"], cwd=tmp_path, check=False).returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_path_that_a_page_names_exists(page):
    """A path may start in any folder of the project."""
    tops = [
        "benchmarks",
        "cmake",
        "examples",
        "include",
        "python",
        "scripts",
        "src",
        "tests",
        ".ci",
    ]
    paths = [path for top in tops for path in (ROOT / top, *(ROOT / top).rglob("*"))]
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    words = {word for code in re.findall(r"`(.*?)`", prose) for word in code.split()}
    source = r"\.(cpp|hpp|h|c|py|rs|wgsl|metal|comp|txt|lock|toml)"
    named = [word for word in words if re.fullmatch(rf"[\w.][\w.*/-]*(/|\w{source})", word)]
    named += [word for word in words if re.fullmatch(rf"({'|'.join(tops)})/[\w./-]+", word)]
    missing = {word for word in named if not any(path.match(word) for path in paths)}
    assert missing - ELSEWHERE == set()


def test_each_environment_variable_is_in_the_interface():
    sources = [*(ROOT / "src").rglob("*.cpp"), *(ROOT / "python").rglob("*.py")]
    read = {
        name
        for path in sources
        for name in re.findall(r'\("(KERNLET_\w+)"\)', path.read_text("utf-8"))
    }
    listed = set(re.findall(r"\| `(KERNLET_\w+)", (ROOT / "docs/interface.md").read_text("utf-8")))
    assert read == listed
