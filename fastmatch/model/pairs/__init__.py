"""The cost of a pair of template nodes on a pair of scene nodes, for each kind of input."""
