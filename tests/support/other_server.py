"""A Neo4j that heapgraph does not manage, for tests of `--uri`.

with other_server(tmp_path, "5.26") as server:
    subprocess.run(["heapgraph", "dumps"], env=os.environ | server.environment)
"""

import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import neo4j

from heapgraph.common.progress import Progress
from heapgraph.database.managed import aot, jars, launch, processes, stores
from heapgraph.database.managed import settings as managed
from support import outside

VERSIONS = {
    "pinned": (jars.PINNED, processes.SERVER),
    "5.26": (Path(__file__).with_name("neo4j-5.26-jars.txt"), "org.neo4j.server.CommunityEntryPoint"),
}


@dataclass(frozen=True)
class OtherServer:
    uri: str
    version: str
    username: str = "neo4j"
    password: str = "not-the-managed-one"

    @property
    def environment(self):
        return {"NEO4J_URI": self.uri, "NEO4J_USERNAME": self.username, "NEO4J_PASSWORD": self.password}

    def query(self, text, **parameters):
        with (
            neo4j.GraphDatabase.driver(self.uri, auth=(self.username, self.password)) as driver,
            driver.session() as session,
        ):
            return session.run(text, parameters).data()


@contextmanager
def other_server(folder, version="pinned", tls=False, settings=None):
    """Run a plain, empty Neo4j in `folder`, on loopback and with little memory.

    With `tls` it refuses unencrypted clients, and its certificate is the self-signed `folder/tls/public.crt`.
    """
    listing, main_class = VERSIONS[version]
    distribution = jars.Distribution(listing)
    distribution.install(Progress())
    port = managed.free_port()
    server = OtherServer(f"{'bolt+ssc' if tls else 'bolt'}://127.0.0.1:{port}", distribution.version)
    stores.write_initial_password(folder / "data", server.password)
    configuration = managed.NO_REPORTING | {
        "server.bolt.listen_address": f"127.0.0.1:{port}",
        "server.bolt.advertised_address": f"127.0.0.1:{port}",
        "server.http.enabled": "false",
        "server.memory.pagecache.size": "256m",
        "db.tx_log.preallocate": "false",
        # 5.26 does not know every reporting setting.
        "server.config.strict_validation.enabled": str(version == "pinned").lower(),
    }
    managed.write_configuration(folder, configuration | (_tls(folder) if tls else {}) | (settings or {}))
    log = folder / "console.log"
    command = processes.java_command(
        folder,
        "-Xmx1g",
        *aot.flags(distribution, main_class),
        main_class,
        f"--home-dir={folder}",
        f"--config-dir={folder / 'conf'}",
    )
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, cwd=folder, env=processes.java_environment(distribution)
        )
    try:
        deadline = time.monotonic() + 300
        while not _answers(server):
            assert process.poll() is None and time.monotonic() < deadline, launch.cause_in(log)
            time.sleep(0.25)
        yield server
    finally:
        process.kill()
        process.wait()


def _answers(server):
    with suppress(neo4j.exceptions.DriverError, neo4j.exceptions.TransientError):
        return bool(server.query("RETURN 1"))
    return False


def _tls(folder):
    (folder / "tls").mkdir()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [outside.program("openssl"), *request.split(), "-keyout", "private.key", "-out", "public.crt"],
        cwd=folder / "tls",
        check=True,
        capture_output=True,
    )
    return {
        "server.bolt.tls_level": "REQUIRED",
        "dbms.ssl.policy.bolt.enabled": "true",
        "dbms.ssl.policy.bolt.base_directory": "tls",
        "dbms.ssl.policy.bolt.client_auth": "NONE",
    }
