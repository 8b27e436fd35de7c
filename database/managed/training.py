"""A background process that runs Neo4j through typical work, and saves what Java learns as AOT caches."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import neo4j
import psutil
from arro3.core import Array, DataType, RecordBatch
from arro3.io import write_parquet

from heapgraph.common import folders
from heapgraph.common.errors import DatabaseError
from heapgraph.common.locks import SharedLock
from heapgraph.common.progress import Progress
from heapgraph.database.managed import aot, importer, launch, processes, stores
from heapgraph.database.managed.files import USERNAME, ServerFiles
from heapgraph.database.managed.jars import Distribution

_SECONDS_TO_YIELD = 30
_SECONDS_FOR_HUNTS = 3600
_NODES = 20_000
_PARAMETERS = {
    "dump": "d",
    "limit": 10,
    "ids": list(range(2000)),
    "rows": [{"id": n, "name": f"Näme{n}", "share": n / 7, "tags": ["a"], "sizes": [n]} for n in range(2000)],
}
# Only the kinds of clause, plan and value matter: they decide which classes Java loads.
_QUERIES = """
CREATE CONSTRAINT one_part IF NOT EXISTS FOR (p:Part) REQUIRE (p.dump, p.id) IS UNIQUE;
CREATE INDEX by_id IF NOT EXISTS FOR (n:Item) ON (n.dump, n.id);
CREATE INDEX by_name IF NOT EXISTS FOR (n:Item) ON (n.name);
CALL db.awaitIndexes();
SHOW INDEXES YIELD name, state WHERE state = 'ONLINE' RETURN collect(name);
SHOW CONSTRAINTS;
SHOW DATABASES YIELD *;
CALL dbms.components() YIELD name, versions, edition RETURN name, versions[0], edition;
CALL db.labels();
MERGE (d:Whole {name: $dump}) ON CREATE SET d.at = datetime(), d.key = randomUUID() SET d += {n: 1} RETURN d;
UNWIND $rows AS row CREATE (p:Part {dump: $dump}) SET p += row RETURN elementId(p);
UNWIND range(0, size($ids) - 1) AS i CREATE (n:Spare {id: $ids[i], dump: $dump}) RETURN collect(elementId(n));
UNWIND $ids AS i MATCH (a:Part {dump: $dump, id: i}), (b:Part {dump: $dump, id: i / 3}) WHERE a <> b
  CREATE (b)-[:HOLDS {name: toString(i)}]->(a);
MATCH (p:Part) WITH elementId(p) AS key LIMIT 50 MATCH (n) WHERE elementId(n) = key SET n:Seen REMOVE n.tags;
MATCH (n:Item {dump: $dump}) WHERE n.id >= 0 AND n.live
  RETURN n.name AS name, count(*) AS items, sum(n.id) AS total, max(n.id), min(n.id), avg(n.id),
    count(DISTINCT n.id), collect(n.id)[..3] ORDER BY total DESC, name LIMIT $limit;
MATCH (p:Part {dump: $dump}) WHERE p.name STARTS WITH 'N' OR p.name =~ 'x.*' OR p.name CONTAINS 'y'
  OPTIONAL MATCH (p)-[r:HOLDS]->(q) WITH p, collect(q {.*, via: r.name}) AS held
  RETURN p {.id, held}, properties(p), labels(p), coalesce(p.share, 0), round(100.0 * p.share, 1),
    CASE WHEN size(held) > 0 THEN head(held) ELSE null END ORDER BY p.id SKIP 1 LIMIT $limit;
MATCH (p:Part {dump: $dump}) WHERE p.id IN $ids[..20] AND NOT EXISTS { (p)-[:HOLDS]->(:Whole) }
  CALL (p) { MATCH (p)-[:HOLDS]->(q) RETURN q ORDER BY q.id DESC LIMIT 2 }
  RETURN DISTINCT q.id, COUNT { (q)<--() }, [(q)-->(x) | x.id], COLLECT { MATCH (q)--(y) RETURN y.id };
MATCH path = (:Part {dump: $dump, id: 0})-[:HOLDS*0..4]->(q)
  WHERE all(n IN nodes(path) WHERE n.id IS NOT NULL)
  RETURN path, reduce(s = 0, n IN nodes(path) | s + n.id), [r IN relationships(path) | type(r)] LIMIT $limit;
MATCH (a:Item {dump: $dump, id: 0}), (b:Item {dump: $dump, id: 999}), path = shortestPath((a)-[:HOLDS*]->(b))
  WHERE none(r IN relationships(path) WHERE r.name = 'x') RETURN path, length(path);
MATCH path = SHORTEST 2 (:Part {dump: $dump, id: 999}) (()<-[r:HOLDS WHERE r.name <> '']-())+ (:Part {id: 0})
  RETURN reverse(nodes(path));
MATCH (:Part {dump: $dump, id: 1})-[:HOLDS]->{1,5}(q) RETURN count(DISTINCT q);
CALL () { MATCH (n:Item) RETURN count(n) AS n UNION ALL MATCH ()-[r:HOLDS]->() RETURN count(r) AS n }
  RETURN sum(n), split(replace(toLower('A b'), 'a', 'c'), ' '), toInteger('1'), abs(-1), left('ab', 1);
MATCH (n:Spare) CALL (n) { DETACH DELETE n } IN TRANSACTIONS OF 500 ROWS
"""


def record_importer(files: ServerFiles, distribution: Distribution, flags: list[str]) -> None:
    ids = Array(range(_NODES), DataType.int64())
    names = Array([f"Ïtem {n % 99} " * (n % 9) or None for n in range(_NODES)], DataType.string())
    items = {":ID": ids, "id": ids, "name": names}
    items |= {
        "dump": Array(["d"] * _NODES, DataType.string()),
        "live": Array([True] * _NODES, DataType.bool()),
    }
    holds = {":START_ID": Array([n // 3 for n in range(_NODES)], ids.type), ":END_ID": ids, "name": names}
    write_parquet(RecordBatch({**items}), files.root / "items.parquet")
    write_parquet(RecordBatch({**holds}), files.root / "holds.parquet")
    arguments = ["--id-type=actual", "--input-type=parquet"]
    arguments += ["--nodes=Item=../../items.parquet", "--relationships=HOLDS=../../holds.parquet"]
    store = stores.new_store(files)
    importer.run_importer(store, distribution, arguments, files.log, flags)
    stores.put_in_service(files, store)


def record_server(files: ServerFiles, distribution: Distribution, flags: list[str]) -> None:
    try:
        run = launch.bring_up(files, Progress(), flags)
        with (
            neo4j.GraphDatabase.driver(run.uri, auth=(USERNAME, files.read_password())) as driver,
            driver.session(database="neo4j") as session,
        ):
            for query in _QUERIES.split(";"):
                list(session.run(query, _PARAMETERS))
            driver.execute_query("RETURN 1", routing_=neo4j.RoutingControl.READ)
        with suppress(DatabaseError):  # an error page loads the web server's classes just as well
            launch.await_browser(files, run)
    finally:
        processes.end_java(files.root)


def train(
    files: ServerFiles, program: str, record: Callable[[ServerFiles, Distribution, list[str]], None]
) -> None:
    distribution = Distribution()
    recording, temporary = files.root / "recording", files.root / "temporary"
    configuration = f"-XX:AOTConfiguration={recording}"
    record(files, distribution, ["-XX:AOTMode=record", configuration])
    command = processes.java_command(
        files.root, "-Xmx2g", "-XX:AOTMode=create", configuration, f"-XX:AOTCache={temporary}"
    )
    subprocess.run(command, env=processes.java_environment(distribution), check=True)
    with temporary.open("rb") as file:
        os.fsync(file.fileno())
    temporary.replace(aot.cache_file(distribution, program))
    recording.unlink()


def main(failure: Path, starter: int) -> None:
    os.nice(19)
    # Linux shares the processor out by session, so a low priority alone does not spare the first command.
    with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
        psutil.Process(starter).wait(_SECONDS_TO_YIELD)
    hunts = SharedLock(ServerFiles(folders.home()).hunts_lock)
    with suppress(FileNotFoundError), hunts.alone(_SECONDS_FOR_HUNTS):
        pass
    os.environ.update(HEAPGRAPH_SERVER_MEMORY="2G", HEAPGRAPH_IDLE_MINUTES="5")
    files = ServerFiles(failure.with_name("home"))
    processes.end_java(files.root, gently=False)
    shutil.rmtree(files.home, ignore_errors=True)
    files.create()
    try:
        train(files, processes.ADMIN_TOOL, record_importer)
        train(files, processes.SERVER, record_server)
    except Exception:
        failure.touch()
        raise
    finally:
        shutil.rmtree(files.home, ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
