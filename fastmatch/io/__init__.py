"""Files as tables, graphs and problems. Each format is one call to its library."""
