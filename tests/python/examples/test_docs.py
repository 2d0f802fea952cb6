"""The code in the README and the docs runs. A page's Python blocks make one script."""

import re
import subprocess
from pathlib import Path

import pytest

import kernlet
from helpers import ROOT, run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    return [pytest.param(page, id=page.stem) for page in PAGES if blocks(page, language)]


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_blocks_run(page, tmp_path, monkeypatch):
    """A `print(...)  # text` line, or an `output` block, also checks that it is printed."""
    script = "\n".join(blocks(page, "python"))
    (tmp_path / "page.py").write_text(script)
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
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
