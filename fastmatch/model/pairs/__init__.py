"""What it costs to lay a pair of template nodes on a pair of scene nodes, for each kind of input."""
