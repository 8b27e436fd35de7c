"""Reads heap snapshots with the code of Chrome's memory panel, in the Chromium on PATH."""

import json
from contextlib import contextmanager

from support.pages import chromium

_LOAD = """async ([name, text]) => {
  const worker = await import(location.href);
  const problems = [];
  const dispatcher = { sendEvent: (event, data) => /broken/i.test(event) && problems.push(data) };
  const loader = new worker.HeapSnapshotLoader.HeapSnapshotLoader(dispatcher);
  for (let at = 0; at < text.length; at += 65536) loader.write(text.slice(at, at + 65536));
  loader.close();
  const channel = new MessageChannel();
  new worker.HeapSnapshot.SecondaryInitManager(channel.port2);
  (window.snapshots ??= {})[name] = await loader.buildSnapshot(channel.port1);
  return problems;
}"""
_NODES = """name => {
  const [nodes, all] = [[], snapshots[name].allNodes()];
  for (; all.hasNext(); all.next()) {
    const node = all.item();
    nodes.push({ id: node.id(), name: node.name(), bytes: node.selfSize(), retained: node.retainedSize() });
  }
  return JSON.stringify(nodes);
}"""
_SUMMARY = """name =>
  Object.values(snapshots[name].aggregatesWithFilter({})).map(each => [each.name, each.count, each.self])"""
_RETAINERS = """([name, id]) => {
  const snapshot = snapshots[name];
  const provider = snapshot.createRetainingEdgesProvider(snapshot.nodeForSnapshotObjectId(id).nodeIndex);
  return provider.serializeItemsRange(0, 100).items.map(edge => [edge.name, edge.node.name, edge.node.id]);
}"""
_COMPARISON = """([before, after]) => {
  const base = snapshots[before].aggregatesForDiff(snapshots[after].interfaceDefinitions());
  const diff = snapshots[after].calculateSnapshotDiff(before, base);
  return Object.values(diff).map(each => [each.name, each.addedCount, each.removedCount]);
}"""


class MemoryPanel:
    def __init__(self, page):
        self._page = page

    def load(self, file):
        assert self._page.evaluate(_LOAD, [str(file), file.read_text("utf-8")]) == []
        return str(file)

    def nodes(self, snapshot):
        return json.loads(self._page.evaluate(_NODES, snapshot))

    def summary(self, snapshot):
        """Objects and bytes, by class."""
        return {name: tuple(figures) for name, *figures in self._page.evaluate(_SUMMARY, snapshot)}

    def retainers(self, snapshot, node):
        """The name of each edge, and the name and id of its source."""
        return self._page.evaluate(_RETAINERS, [snapshot, node])

    def comparison(self, before, after):
        """New and deleted objects, by class."""
        return {name: tuple(counts) for name, *counts in self._page.evaluate(_COMPARISON, [before, after])}


@contextmanager
def memory_panel():
    with chromium() as browser:
        page = browser.new_page()
        page.goto("devtools://devtools/bundled/entrypoints/heap_snapshot_worker/heap_snapshot_worker.js")
        yield MemoryPanel(page)
