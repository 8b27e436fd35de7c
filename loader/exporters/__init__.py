"""One module per format that other tools read. Each has:

def write(tables: HeapTables, output: IO[bytes]) -> None
"""
