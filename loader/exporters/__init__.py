"""One module per format that other tools read. Each has:

def write(tables: HeapTables, output: IO[bytes]) -> None

`heapsnapshot` also takes the ids that `snapshot_ids` gives.
"""
