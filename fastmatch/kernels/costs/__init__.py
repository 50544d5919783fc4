"""How kernels look up the costs of each kind of Problem."""
