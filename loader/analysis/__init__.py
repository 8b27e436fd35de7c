"""Computes reachability, dominators, owners and the outline from the tables."""
