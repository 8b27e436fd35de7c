import os

import pytest

from heapgraph.api.hunt.evictions import evictions_among


@pytest.mark.parametrize(
    ("source", "is_eviction"),
    [
        ("CACHE.shift if CACHE.size > 30_000", True),
        ("while @entries.length >= @max\n  @entries.shift", True),
        ("@list.pop if LIMIT < @list.count", True),
        ("STORE.shift while STORE.first[1][0] < Time.now", True),
        ("@rows.delete_if { |_, row| now - row.at > 60 }", True),
        ("@sessions.reject! { |_, each| each.expired? }", True),
        ("def reset!\n  ALL.clear", False),
        ("19.times { QUEUE.pop }", False),
        ("job = @jobs.shift if @jobs.size > 0", False),
        ("@listeners.delete(listener) # it has expired", False),
        ("def full? = ALL.size > 9\ndef forget(key)\n  ALL.delete(key)", False),
    ],
)
def test_an_eviction_depends_on_a_size_or_an_age(tmp_path, source, is_eviction):
    (tmp_path / "app.rb").write_text(f"{source}\n")
    place = f"{tmp_path}/app.rb:{len(source.splitlines())}"
    assert evictions_among([place, "-e:1", f"{tmp_path}:1"], os.getpid()) == ([place] if is_eviction else [])
