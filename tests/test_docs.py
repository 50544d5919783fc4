"""Every example in the README and the manual runs, and prints what the page says it prints.

A page's blocks run top to bottom in one empty folder. A comment above a block changes that:
`<!-- file: NAME -->` saves it, `<!-- not run: why -->` skips it, and `<!-- exit status: 1 -->`
is what its commands return. In expected output, `...` stands for anything.
"""

import doctest
import io
import re
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import ModuleType

import matplotlib
import pytest
from matplotlib import pyplot

from fastmatch.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(
    r"(?:^<!-- (?P<marker>[a-z ]+): (?P<value>[^\n]*?) -->\n+)?"
    r"^```(?P<language>\w*)\n(?P<body>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)
COMMAND = re.compile(r"^(?:\$ )?fastmatch (.*)\n((?:(?!\$ |fastmatch [a-z-]).*\n)*)", re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:|#)([^)#]+)[^)]*\)")
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def assert_output(printed, expected):
    if expected and not doctest.OutputChecker().check_output(expected, printed, FLAGS):
        assert printed == expected


def run_python(block, names, where):
    if ">>>" in block["body"]:
        test = doctest.DocTestParser().get_doctest(block["body"], names, where, where, 0)
        assert not doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed
        names.update(test.globs)
        return
    with redirect_stdout(io.StringIO()) as printed:
        exec(compile(block["body"], where, "exec"), names)
    assert_output(printed.getvalue(), block["output"])


def run_commands(block):
    expected_status = int(block["value"]) if block["marker"] == "exit status" else 0
    for command, output in COMMAND.findall(block["body"].replace("\\\n", "")):
        with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()) as errors:
            try:
                status = main(shlex.split(command, comments=True))
            except SystemExit as stop:
                status = stop.code
        assert status == expected_status, f"fastmatch {command}\n{errors.getvalue()}"
        if block["language"] == "console":
            assert_output((errors if status == 2 else printed).getvalue(), output.strip())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    module = ModuleType("example")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    text = page.read_text("utf-8")
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start("body")) + 1
        assert block["marker"] in (None, "file", "not run", "exit status")
        if block["marker"] == "file":
            Path(block["value"]).write_text(block["body"], "utf-8")
        elif block["marker"] == "not run":
            continue
        elif block["language"] in ("python", "pycon"):
            run_python(block, vars(module), f"{page.name}, from line {line}")
        elif block["language"] in ("console", "sh", "bash"):
            run_commands(block)
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    assert [link for link in LINK.findall(prose) if not (page.parent / link).exists()] == []
