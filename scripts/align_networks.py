"""match_graphs against SciPy's FAQ, on two versions of a network that have each lost some edges.

    python scripts/align_networks.py [--lost 0.02] [--trials 3] [EDGE_LIST ...]

Without files, the networks are generated. FAQ gets dense matrices, and fastmatch sparse ones.
"""

import argparse
import time
from pathlib import Path

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.optimize import quadratic_assignment

import fastmatch as fm

GENERATED = {
    "random": lambda: nx.gnm_random_graph(500, 2500, seed=0),
    "hubs": lambda: nx.barabasi_albert_graph(500, 4, seed=0),
    "small world": lambda: nx.watts_strogatz_graph(500, 8, 0.1, seed=0),
    "geometric": lambda: nx.random_geometric_graph(500, 0.09, seed=0),
}


def trial(graph, lost, rng):
    """The accuracy and seconds of each method, and the share right of our sure pairs."""
    upper = np.triu(nx.to_numpy_array(graph, weight=None), 1)
    first, second = (upper * (rng.random(upper.shape) >= lost) for _ in range(2))
    order = rng.permutation(len(upper))
    sides = first + first.T, (second + second.T)[order][:, order]
    matrices, start = list(map(sparse.csr_array, sides)), time.perf_counter()
    match, middle = fm.match_graphs(*matrices), time.perf_counter()
    theirs = quadratic_assignment(*sides, options={"maximize": True, "rng": rng}).col_ind
    seconds = middle - start, time.perf_counter() - middle
    right, sure = match.assignment == order.argsort(), match.confidence >= 0.9
    sure_right = right[sure].sum() / max(sure.sum(), 1)
    return right.mean(), (theirs == order.argsort()).mean(), *seconds, sure.mean(), sure_right


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path, metavar="EDGE_LIST")
    parser.add_argument("--lost", type=float, default=0.02)
    parser.add_argument("--trials", type=int, default=3)
    arguments = parser.parse_args()
    graphs = {path.stem: nx.Graph(fm.read(path, kind="graphs")) for path in arguments.files}
    graphs = graphs or {name: draw() for name, draw in GENERATED.items()}
    trial(nx.les_miserables_graph(), 0.05, np.random.default_rng(0))  # loads the kernels
    print("| Network | Nodes | Right | FAQ | Time | FAQ | Confidence of 0.9 | Of those, right |")
    print("|---|---|---|---|---|---|---|---|")
    for name, graph in graphs.items():
        rng = np.random.default_rng(0)
        rows = [trial(graph, arguments.lost, rng) for _ in range(arguments.trials)]
        right, theirs, my_time, their_time, sure, sure_right = np.mean(rows, axis=0)
        print(
            f"| {name} | {len(graph):,} | {right:.2f} | {theirs:.2f} | {1e3 * my_time:.0f} ms "
            f"| {1e3 * their_time:,.0f} ms | {sure:.0%} | {sure_right:.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
