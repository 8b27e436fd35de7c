"""Keeps track of what is loaded: names, leases, and the tables kept on disk."""
