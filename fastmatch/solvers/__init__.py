"""From a Problem to arrays, to kernel calls, to a result."""
