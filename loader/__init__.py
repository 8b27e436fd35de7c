"""Turns dump files into a graph: readers fill tables, analysis adds structure, writers store it."""
