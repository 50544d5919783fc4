"""match_graphs: exact, noisy and absent templates, whole networks, and the verdict."""

import networkx as nx
import numpy as np

import fastmatch as fm
from fastmatch.generators import planted_graph, planted_network

#: Template nodes, scene nodes, noise, mean degree, and template nodes taken out of the scene.
NOISY = {
    "tiny": (6, 12, 0.005, 6, 0),
    "dense": (20, 100, 0.05, 50, 0),
    "high noise": (20, 100, 0.1, 50, 0),
    "60% missing": (30, 100, 0.01, 40, 18),
    "large template": (500, 5000, 0.01, 8, 0),
    "high degree": (20, 1000, 0.01, 900, 0),
    "large scene": (20, 50_000, 0.001, 6, 0),
}
EXACT = {
    "grid": lambda: nx.grid_2d_graph(100, 100),
    "regular": lambda: nx.random_regular_graph(3, 1000, seed=0),
    "geometric": lambda: nx.random_geometric_graph(1000, 0.056, seed=0),
}
KINDS = {
    "hubs": lambda seed: nx.barabasi_albert_graph(100, 3, seed=seed),
    "tree": lambda seed: nx.random_labeled_tree(40, seed=seed),
    "regular": lambda seed: nx.random_regular_graph(3, 30, seed=seed),
}


class Noisy:
    params = tuple(NOISY)
    param_names = ("case",)

    def setup(self, case):
        *sizes, degree, n_missing = NOISY[case]
        self.template, scene, self.truth = planted_graph(*sizes, degree=degree, rng=0)
        scene.remove_nodes_from(self.truth[:n_missing].tolist())
        self.n_present = len(self.truth) - n_missing
        self.scene = fm.GraphScene(scene, edge_attrs="weight")
        self.match = fm.match_graphs(self.template, self.scene)

    def time_match(self, case):
        fm.match_graphs(self.template, self.scene)

    def track_accuracy(self, case):
        pairs = self.match.mapping.items()
        return sum(self.truth[node] == partner for node, partner in pairs) / self.n_present


class Exact:
    params = tuple(EXACT)
    param_names = ("scene",)

    def setup(self, scene):
        graph = EXACT[scene]()
        start = list(graph)[len(graph) // 2 + 50]
        self.template = graph.subgraph(list(nx.bfs_tree(graph, start))[:100]).copy()
        self.scene = fm.GraphScene(graph)
        fm.match_graphs(self.template, self.scene)

    def time_match(self, scene):
        fm.match_graphs(self.template, self.scene)


class Networks:
    """Two versions of one network, as sparse matrices, that have each lost 2% of the edges."""

    params = (10_000, 100_000)
    param_names = ("n_nodes",)
    timeout = 300

    def setup(self, n_nodes):
        fm.match_graphs(*planted_network(200, 200, 0.02, rng=0)[:2])
        self.case = planted_network(n_nodes, n_nodes, 0.02, rng=0)

    def time_match(self, n_nodes):
        fm.match_graphs(*self.case[:2])

    def peakmem_match(self, n_nodes):
        fm.match_graphs(*self.case[:2])

    def track_accuracy(self, n_nodes):
        return self.case.accuracy(fm.match_graphs(*self.case[:2]).assignment)


class Absent:
    def setup(self):
        self.template = planted_graph(20, 1000, rng=1).template
        self.scene = fm.GraphScene(planted_graph(20, 1000, rng=0).scene, edge_attrs="weight")
        self.match = fm.match_graphs(self.template, self.scene)

    def time_match(self):
        fm.match_graphs(self.template, self.scene)

    def track_work(self):
        return self.match.work


class Verdicts:
    """Unrelated graphs of one kind, and copies that have an edge moved."""

    params = tuple(KINDS)
    param_names = ("kind",)
    timeout = 300

    def track_false_match_rate(self, kind):
        draw = KINDS[kind]
        return np.mean([fm.match_graphs(draw(k), draw(k + 20)).found for k in range(20)])

    def track_near_copies_found(self, kind):
        found = []
        for seed in range(20):
            template, scene, rng = KINDS[kind](seed), KINDS[kind](seed), np.random.default_rng(seed)
            scene.add_edge(*rng.choice(list(nx.non_edges(template))))
            scene.remove_edge(*rng.choice(list(template.edges)))
            found.append(fm.match_graphs(template, scene).found)
        return np.mean(found)


class Labelled:
    """A fragment among 10,000 labelled nodes, starting from networkx."""

    def setup(self):
        self.template, self.scene, truth = planted_graph(15, 10_000, degree=3, rng=0)
        elements = np.random.default_rng(0).choice(list("CCCCCNOS"), 10_000)
        nx.set_node_attributes(self.scene, dict(enumerate(elements.tolist())), "element")
        nx.set_node_attributes(self.template, dict(enumerate(elements[truth].tolist())), "element")
        self.time_match()

    def time_match(self):
        fm.match_graphs(self.template, self.scene, node_attrs="element")

    def peakmem_match(self):
        self.time_match()
