"""The outline: some thousands of nodes that sum up a heap. `building` makes it, and only that needs numba."""
