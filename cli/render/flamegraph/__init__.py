"""Flamegraphs for other tools (`stacks`, `pprof`) and as a picture (`svg`)."""
