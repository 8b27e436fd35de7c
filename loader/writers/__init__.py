"""Stores analysed tables in Neo4j."""
