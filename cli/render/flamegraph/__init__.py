"""Flamegraphs as text for other tools (`stacks`) and as a picture (`svg`)."""
