"""The files that `fastmatch match` reads and writes."""
