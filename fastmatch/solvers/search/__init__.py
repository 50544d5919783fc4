"""The pruned backend: bounded search, for the band models and the complete one."""
