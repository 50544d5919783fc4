"""One template against one scene: what both searches share."""

import math
from contextlib import AbstractContextManager
from functools import cached_property

import numpy as np

from fastmatch.kernels.graphs.arcs import Pair
from fastmatch.kernels.graphs.order import fill_plan
from fastmatch.kernels.graphs.profile import FULL, Domains, estimate_domains
from fastmatch.matching.graphs.scene import GraphIndex, profiles_of
from fastmatch.matching.known import inverted
from fastmatch.model.graphs import Adjacency
from fastmatch.model.inputs import Ints
from fastmatch.model.limits import Budget

#: The work between two looks at the clock, and at Ctrl-C: a few hundredths of a second.
SLICE = 4_000_000
#: A template with this share of the scene's nodes is taken for a version of the whole network.
WHOLE = 0.25
NO_SCRATCH = np.empty((4, 0), np.int64)


def _complement(graph: Adjacency, directed: bool) -> Adjacency:
    count = len(graph.node_labels)
    wanted = ~np.eye(count, dtype=bool).repeat(2, axis=1) & np.tile([True, directed], count)
    wanted[graph.sources, graph.keys] ^= True
    keys, starts = wanted.nonzero()[1].copy(), np.r_[0, wanted.sum(axis=1).cumsum()]
    values = np.empty((len(keys), 0))
    return graph._replace(starts=starts, keys=keys, arc_labels=0 * keys, arc_values=values)


class Query:
    """The arrays of one search, and how it ended."""

    def __init__(
        self, template: Adjacency, index: GraphIndex, induced: bool, known: Ints, budget: Budget
    ) -> None:
        self.template, self.index, self.known, self.budget = template, index, known, budget
        scratch = NO_SCRATCH
        if len(template.bundles) or len(index.graph.bundles):
            most = max(np.max(one.multiplicities) for one in (template, index.graph))
            scratch = np.empty((4, most), np.int64)
        self.pair = Pair(template, index.graph, index.directed, induced, index.table, scratch)
        self.n_template, self.n_scene = len(known), len(index.by_label)
        self.whole = self.n_template >= WHOLE * self.n_scene
        self.differs = len(template.keys) != len(index.graph.keys)
        self.known_nodes = (known >= 0).nonzero()[0]
        self.spans = index.spans(template.node_labels)
        if len(self.known_nodes):
            self.spans[self.known_nodes] = index.places[known[self.known_nodes], None] + (0, 1)
        #: Roughly the work of one look at every node and edge.
        self.size = self.n_scene + len(index.graph.keys) + self.n_template + len(template.keys)
        self.finished = True
        #: The noise past which a placement might have been overlooked.
        self.reach = math.inf

    @cached_property
    def turned(self) -> "Query":
        """The search for the scene inside the template."""
        index = GraphIndex(self.template, self.index.directed, self.index.n_labels)
        known = inverted(self.known, self.n_scene)
        return Query(self.index.graph, index, self.pair.induced, known, self.budget)

    def complement(self) -> "Query | None":
        """Where most pairs of nodes have a plain edge, the pairs that have none say more.

        A lost edge is then an extra one, so those must count.
        """
        sides, index = (self.template, self.index.graph), self.index
        is_dense = index.null.density > 0.5 and self.n_scene >= self.n_template > self.n_scene / 2
        if not is_dense or any(
            one.arc_values.size or one.arc_labels.any() or one.bundles.size for one in sides
        ):
            return None
        template, scene = (_complement(one, index.directed) for one in sides)
        opposite = GraphIndex(scene, index.directed, index.n_labels)
        return Query(template, opposite, True, self.known, self.budget)

    def candidates(self, node: int) -> Ints:
        """The scene nodes that have the node's label."""
        return self.index.by_label[self.spans[node, 0] : self.spans[node, 1]]

    def likeliest(self, node: int) -> Ints:
        """Its candidates, first those with the most alike numbers of short walks."""
        candidates, domains = self.candidates(node), self.domains
        ours, theirs = domains.template_profiles[node], domains.scene_profiles[candidates]
        gaps = abs(np.log((theirs[:, :3] + 1.0) / (ours[:3] + 1.0))).sum(axis=1)
        return candidates.take(np.argsort(gaps, kind="stable"))

    @cached_property
    def domains(self) -> Domains:
        """The scene nodes that each template node could take in an exact embedding."""
        index = self.index
        excess = FULL * (self.differs or self.n_template != self.n_scene)
        profiles = profiles_of(self.template), index.profiles
        return Domains(index.by_label, self.spans, *profiles, excess)

    @cached_property
    def by_rarity(self) -> Ints:
        """The template's nodes: the known ones, then those with the fewest candidates."""
        sizes = np.empty(self.n_template)
        estimate_domains(self.domains, sizes)
        sizes[self.known_nodes] = -1
        return np.lexsort((-self.template.degrees, sizes))

    @cached_property
    def twins(self) -> Ints:
        """A class for each template node, shared by those with the same labels and neighbours."""
        template, count = self.template, self.n_template
        rng, keys = np.random.default_rng(0), template.keys
        of_key, of_label = rng.integers(2**62, size=(2, 2 * count + template.node_labels.max()))
        kinds = template.arc_labels * len(template.arc_values) + template.multiplicities - 1
        apart = np.diff(np.r_[0, (of_key[keys] * (1 + 2 * kinds)).cumsum()][template.starts])
        apart += of_label[template.node_labels]
        joined = apart + of_key[: 2 * count].reshape(-1, 2)[:, : 1 + self.pair.directed].sum(axis=1)
        _, codes, sizes = np.unique([apart, joined], return_inverse=True, return_counts=True)
        apart, joined = codes.reshape(2, -1)
        return np.unique(np.where(sizes[apart] > 1, apart, joined), return_inverse=True)[1]

    @cached_property
    def failures(self) -> Ints:
        """How hard each template node has proved to place; searches add to it."""
        failures: Ints = 16 * (1 + self.template.degrees)
        return failures

    def plan(self, first: Ints | None = None) -> Ints:
        """Two rows: an order that opens with the known nodes and `first`; and each node's place."""
        preference, n_first = self.by_rarity, len(self.known_nodes)
        if first is not None:
            later = self.known < 0
            later[first] = False
            preference = preference[later[preference].argsort(kind="stable")]
            n_first = self.n_template - int(np.count_nonzero(later))
        rows = np.empty((7, self.n_template), np.int64)
        fill_plan(self.template.starts, self.template.keys, preference, n_first, rows)
        return rows[:2]

    @cached_property
    def first_plan(self) -> Ints:
        return self.plan()

    def allowing(self, work: float, passes: float) -> AbstractContextManager[None]:
        """A budget of so much work, and so many looks at the graphs. A `time_limit` replaces it."""
        return self.budget.at_most(math.inf if self.budget.timed else work + passes * self.size)
