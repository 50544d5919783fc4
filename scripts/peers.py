"""What a user would run in place of fastmatch, each at the best settings that we found.

Every peer is told the true noise, and builds its own input. A peer imports its package when it is
first called, so that a process holds only the one whose memory it measures.
"""

import operator
from itertools import combinations, product

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

ROOT2 = 2**0.5
"""A distance between two points is this much noisier than a coordinate."""


def model_edges(n_template, band=None):
    pairs = combinations(range(n_template), 2)
    return [(i, j) for i, j in pairs if band is None or j - i <= band]


def distances(template, scene):
    return cdist(template, template), cdist(scene, scene)


def weights(template, scene):
    """Two graphs as matrices of their edges' weights, with NaN for no edge."""
    import networkx as nx

    return (nx.to_numpy_array(g, range(len(g)), nonedge=np.nan) for g in (template, scene))


def numpy_jt4(template, scene):
    """The tetragram model by dense min-sum, a slice at a time so that it stays in the cache."""
    wanted, lengths = distances(template, scene)
    np.fill_diagonal(lengths, np.inf)

    def cost(i, j):
        return (wanted[i, j] - lengths) ** 2

    messages = [cost(0, 1)[:, :, None] + cost(0, 2)[:, None] + cost(1, 2)]
    for k in range(3, len(template)):
        oldest = cost(k - 3, k)[:, None]
        best = np.stack([(part[..., None] + oldest).min(0) for part in messages[-1].swapaxes(0, 1)])
        messages.append(best + cost(k - 2, k)[:, None] + cost(k - 1, k))
    labels = list(np.unravel_index(messages[-1].argmin(), messages[-1].shape))
    for k in range(len(template) - 1, 2, -1):
        into = messages[k - 3][:, labels[0], labels[1]] + cost(k - 3, k)[:, labels[2]]
        labels.insert(0, into.argmin())
    return np.array(labels)


def toulbar2(template, scene, noise, band=None):
    """An exact solver, helped by a gate on each edge and an upper bound on the energy."""
    import pytoulbar2

    wanted, lengths = (table / (ROOT2 * noise) for table in distances(template, scene))
    edges = model_edges(len(template), band)
    network = pytoulbar2.CFN(ubinit=3 * len(edges), resolution=2)
    for i in range(len(template)):
        network.AddVariable(f"x{i}", range(len(scene)))
    for i, j in edges:
        cost = (wanted[i, j] - lengths) ** 2
        cost[cost > 4.5**2] = 1e7
        np.fill_diagonal(cost, 1e7)
        network.CFN.wcsp.postBinaryConstraint(i, j, cost.ravel().tolist(), False)
    result = network.Solve(timeLimit=30)
    return np.array(result[0]) if result else np.full(len(template), -1)


def pygmtools(wanted, lengths, width, solver="ipfp"):
    """One of its solvers on two attribute matrices (NaN: no edge), with a float32 affinity."""
    import pygmtools as package

    n_template, n_scene = len(wanted), len(lengths)
    wanted = np.nan_to_num(np.float32(wanted / (ROOT2 * width)), nan=1e5)
    lengths = np.nan_to_num(np.float32(lengths / (ROOT2 * width)), nan=-1e5)
    np.fill_diagonal(wanted, 1e5)
    np.fill_diagonal(lengths, -1e5)
    tiled = np.tile(wanted, (1, n_scene))
    affinity = np.empty((n_scene, n_template, n_scene * n_template), np.float32)
    for row, block in zip(lengths, affinity, strict=True):
        np.subtract(tiled, np.repeat(row, n_template), out=block)
        np.exp(-np.minimum(block * block, 20), out=block)
    np.seterr(divide="ignore", invalid="ignore")  # its last step divides by zero, harmlessly
    scores = getattr(package, solver)(
        affinity.reshape(n_scene * n_template, -1), n_template, n_scene
    )
    return package.hungarian(scores).argmax(1)


def fusion_moves(wanted, lengths, width):
    """pylibmgm's solver, on the pairs of edges that agree within three widths."""
    import pylibmgm

    n_template, n_scene = len(wanted), len(lengths)
    a, b = np.nonzero(~np.isnan(lengths) & ~np.eye(n_scene, dtype=bool))
    values, edges = lengths[a, b], []
    for i, j in model_edges(n_template):
        residual = (values - wanted[i, j]) / width
        near = np.flatnonzero(abs(residual) < 3)
        columns = (
            i * n_scene + a[near],
            j * n_scene + b[near],
            -np.exp(-(residual[near] ** 2) / 4.5),
        )
        edges += zip(*(column.tolist() for column in columns), strict=True)
    graphs = pylibmgm.Graph(0, n_template), pylibmgm.Graph(1, n_scene)
    model = pylibmgm.GmModel(*graphs, n_template * n_scene, len(edges))
    for node, label in product(range(n_template), range(n_scene)):
        model.add_assignment(node, label, -0.01)
    for edge in edges:
        model.add_edge(*edge)
    solver = pylibmgm.QAPSolver(model)
    solver.stopping_criteria.max_batches = solver.run_settings.batch_size = 1
    solver.run_settings.greedy_generations = 100
    return np.array(solver.run().labeling())


def _nearest(tree, points, noise):
    distance, index = tree.query(points, distance_upper_bound=5 * noise)
    return np.where(np.isinf(distance), -1, index)


def astroalign(template, scene, noise):
    """Its transform from all the points, not just the first 50; then each point's nearest."""
    import astroalign as package

    package.PIXEL_TOL = 4 * noise
    try:
        transform, _ = package.find_transform(template, scene, max_control_points=len(scene))
    except (package.MaxIterError, ValueError):
        return np.full(len(template), -1)
    return _nearest(KDTree(scene), transform(template), noise)


def magsac(template, scene, noise):
    """OpenCV's homography from putative pairs, row by row; then the pairs that it keeps."""
    import cv2

    cv2.setNumThreads(1)
    settings = {"maxIters": 100_000, "confidence": 0.99}
    kept = cv2.findHomography(template, scene, cv2.USAC_MAGSAC, 4 * noise, **settings)[1]
    return np.where(False if kept is None else kept.ravel(), np.arange(len(template)), -1)


def kiss_matcher(template, scene, noise):
    """KISS-Matcher's solver on putative pairs, row by row; then the pairs that fit."""
    import kiss_matcher as package

    solver, unit = package.KISSMatcher(package.KISSMatcherConfig(0.2)), 20 * noise  # as metres
    pose = solver.prune_and_solve(np.float32(template / unit), np.float32(scene / unit))
    moved = template @ np.transpose(pose.rotation) + unit * np.ravel(pose.translation)
    return np.where(np.linalg.norm(moved - scene, axis=1) < 5 * noise, np.arange(len(scene)), -1)


def coherent_point_drift(template, scene, noise):
    """pycpd's deformable registration in units of the scene's spread; then each point's nearest."""
    from pycpd import DeformableRegistration

    centre, unit = scene.mean(0), scene.std(0).mean()
    sides = {"X": (scene - centre) / unit, "Y": (template - centre) / unit}
    moved, _ = DeformableRegistration(**sides, alpha=2, beta=2, w=0.1, tolerance=1e-8).register()
    return _nearest(KDTree(scene), moved * unit + centre, 2 * noise)


def pair_alignment(template, scene, noise, missing=0.0):
    """Lay a long template pair on each scene pair of its length, and check the other points.

    It is no package, and serves only rigid motions in 2-D, but it beats every package there.
    """
    wanted, lengths = distances(template, scene)
    x, y, tree = template @ [1, 1j], scene @ [1, 1j], KDTree(scene)
    allowed, used = round(len(x) * missing) + len(x) // 5, set()

    def nearest(z):
        return _nearest(tree, np.c_[z.real, z.imag], noise)

    for i, j in sorted(model_edges(len(x)), key=lambda edge: -wanted[edge]):
        if used & {i, j}:
            continue
        used |= {i, j}
        a, b = np.nonzero(abs(lengths - wanted[i, j]) < 3.5 * ROOT2 * noise)
        turn = np.exp(1j * np.angle((y[b] - y[a]) / (x[j] - x[i])))
        shift, misses = (y[a] + y[b] - turn * (x[i] + x[j])) / 2, np.zeros(len(a), int)
        for point in x:
            misses += nearest(turn * point + shift) < 0
            turn, shift, misses = (kept[misses <= allowed] for kept in (turn, shift, misses))
        if len(turn):
            labels = nearest(turn[misses.argmin()] * x + shift[misses.argmin()])
            p, q = x[labels >= 0], y[labels[labels >= 0]]
            turn = np.vdot(p - p.mean(), q - q.mean())
            return nearest(turn / abs(turn) * (x - p.mean()) + q.mean())
    return np.full(len(x), -1)


def as_rustworkx(graph):
    """From networkx, with nodes 0, 1, 2, ..., an "element" on each and a "bond" on each edge."""
    import rustworkx

    copy = rustworkx.PyGraph()
    copy.add_nodes_from([element for _, element in sorted(graph.nodes(data="element"))])
    copy.add_edges_from(list(graph.edges(data="bond")))
    return copy


def vf2(template, scene):
    """rustworkx's exact search for a labelled subgraph, in its VF2++ order."""
    import rustworkx

    options = {"id_order": False, "subgraph": True, "induced": False}
    found = next(rustworkx.vf2_mapping(scene, template, operator.eq, operator.eq, **options), {})
    assignment = np.full(len(template), -1)
    assignment[list(found.values())] = list(found.keys())
    return assignment
