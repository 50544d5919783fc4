"""Many graphs matched at once, consistently round every cycle.

Consistent matchings are a partition of all nodes into cliques, each with at most one node of any
graph. An array called `cliques` has the number of its clique for each node of every graph.
"""
