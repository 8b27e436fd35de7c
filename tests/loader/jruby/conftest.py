import pytest

from support.jruby import Heap


@pytest.fixture
def read(tmp_path):
    """Turns a file's content into a Heap."""

    def read(content, allow_truncated=False):
        path = tmp_path / "heap.dump"
        path.write_bytes(content)
        return Heap(path, tmp_path, allow_truncated)

    return read
