"""Each job through the command line, Python and REST, on a small and a large input, beside its floor."""
