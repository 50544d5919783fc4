"""How often unrelated inputs get a low `false_alarms`, and true copies are found, for each kind.

python scripts/false_alarms.py [RUNS [KIND ...]]
"""

import sys

import numpy as np

import fastmatch as fm
from fastmatch import patterns

LEVELS = (0.1, 0.01, 0.001)


def match(case):
    call = fm.match_points if case.scene.ndim == 2 else fm.match_segments
    return call(case.template, case.scene)


def row(kind, runs):
    alarms = np.array([match(patterns.unrelated(kind, seed)).false_alarms for seed in range(runs)])
    copies = [patterns.copied(kind, rng=seed) for seed in range(runs // 2)]
    accuracy = np.mean([case.accuracy(match(case).assignment) for case in copies])
    return [kind, *(str((alarms < level).sum()) for level in LEVELS), f"{accuracy:.2f}"]


def main():
    runs, kinds = int(sys.argv[1]) if sys.argv[1:] else 100, sys.argv[2:] or patterns.KINDS
    titles = [
        f"Kind, of {runs}",
        *(f"Below {level}" for level in LEVELS),
        "Accuracy on true copies",
    ]
    print("|", " | ".join(titles), "|\n" + "|---" * len(titles) + "|")
    for kind in kinds:
        print("|", " | ".join(row(kind, runs)), "|", flush=True)


if __name__ == "__main__":
    main()
