"""The equations in NumPy, against which the kernels are tested."""
