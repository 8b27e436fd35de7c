"""The Cypher library: one file per question, with its catalog and runner."""
