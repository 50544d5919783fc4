"""Markdown for measurements, and the marked blocks of a page that hold it."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

PAGE = Path(__file__).resolve().parent.parent / "docs" / "performance.md"


def duration(seconds):
    value, unit = (seconds * 1000, "ms") if seconds < 0.9995 else (seconds, "s")
    return f"{figure(value)} {unit}"


def figure(value):
    """Two significant digits, and no exponent."""
    return f"{float(f'{value:.2g}'):,.10g}"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def setup(*packages):
    """One sentence on the hardware and the versions."""
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    model = re.search(r"model name\s*: (.*)", text)
    processor = model[1] if model else platform.processor()
    vectors = " with AVX-512" if "avx512f" in text else " with AVX2" * ("avx2" in text)
    names = ("fastmatch", "numpy", "scipy", "numba", *packages)
    versions = ", ".join(f"{name} {version(name)}" for name in names)
    return (
        f"Measured on {processor}{vectors}, under {platform.system()} and "
        f"Python {platform.python_version()}, with {versions}."
    )


def rewrite_block(page, name, paragraphs):
    """Replace what stands between the page's two marks for `name`, or add it at the end."""
    start, end = f"<!-- {name}: start -->", f"<!-- {name}: end -->"
    text = page.read_text(encoding="utf-8") if page.exists() else ""
    if start not in text and end not in text:
        text += f"\n{start}\n{end}\n"
    if not 0 <= text.find(start) < text.find(end):
        raise SystemExit(f"{page} must have {start} and, after it, {end}.")
    block = "\n\n".join([start, *paragraphs, ""])
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text(text[: text.find(start)] + block + text[text.find(end) :], encoding="utf-8")
