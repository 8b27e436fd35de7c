"""All traffic with Neo4j goes through a `Database`."""

import logging
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

import neo4j

from heapgraph.common.errors import HeapgraphError
from heapgraph.common.progress import Progress
from heapgraph.common.rows import Rows
from heapgraph.database.address import Address
from heapgraph.database.driver_internals import transaction_number
from heapgraph.database.failures import OLDEST_SERVER, NeedsRestartError, explain, too_old
from heapgraph.database.managed import ManagedServer, disk_space
from heapgraph.database.values import plain

Parameters = Mapping[str, Any]
Result = TypeVar("Result")

_CONNECT_SECONDS = 10
_RETRY_SECONDS = 8

# Without a handler, the driver's warnings about each retry would reach the terminal.
logging.getLogger("neo4j").addHandler(logging.NullHandler())


class Database:
    """Connects on first use, starting the managed server if `address` is None. Threads may share it.

    `restore` puts the dumps back after the managed server has set a damaged store aside.
    """

    def __init__(
        self, address: Address | None, progress: Progress, restore: Callable[[Progress], None] | None = None
    ) -> None:
        self.server: ManagedServer | None = None
        self.browser_url: str | None = None
        self.progress = progress
        self._given = self._address = address
        self._restore = restore
        self._server_pid = 0
        self._driver: neo4j.Driver | None = None
        self._bookmarks = neo4j.GraphDatabase.bookmark_manager()
        self._connecting = threading.Lock()
        self._holds = ExitStack()
        self._background: threading.Thread | None = None
        self._is_abandoned = False

    @property
    def address(self) -> Address:
        self.connect()
        assert self._address
        return self._address

    @property
    def is_managed(self) -> bool:
        return self._given is None

    def connect(self) -> neo4j.Driver:
        with self._connecting:
            self._driver = self._driver or self._open()
            return self._driver

    def disconnect(self) -> None:
        """The next query connects again, as it must after the server has restarted."""
        with self._connecting:
            if self._driver:
                self._driver.close()
            self._driver = None
            self._bookmarks = neo4j.GraphDatabase.bookmark_manager()

    def connect_in_background(self, then: Callable[[], object]) -> threading.Thread:
        """Connect, then call `then`. A failure is not reported here: the next query meets it again."""

        def work() -> None:
            with suppress(HeapgraphError):
                self.connect()
                if not self._is_abandoned:
                    then()
            if self._is_abandoned:
                self._release()

        if not (self._background and self._background.is_alive()):
            self._background = threading.Thread(target=work, daemon=True)
            self._background.start()
        return self._background

    def close(self) -> None:
        if self._background and self._background.is_alive() and not self._driver:
            # The thread may be downloading Neo4j. It cleans up by itself, so that Ctrl-C need not wait.
            self._is_abandoned = True
            return
        if self._background:
            self._background.join()
        self._release()

    def _release(self) -> None:
        self.disconnect()
        self._holds.close()
        self.server, self._is_abandoned = None, False

    def read(self, cypher: str, parameters: Parameters | None = None, timeout: float | None = None) -> Rows:
        """The server refuses any write."""
        work = neo4j.unit_of_work(timeout=timeout)(_run)
        return self._ask(lambda session: session.execute_read(work, cypher, parameters), writing=False)

    def plan(self, cypher: str, parameters: Parameters) -> Mapping[str, Any]:
        """How the server would run it. Nothing is run."""

        def work(session: neo4j.Session) -> Mapping[str, Any]:
            return session.run(f"EXPLAIN {cypher}", dict(parameters)).consume().plan or {}

        return self._ask(work, writing=False)

    def write(self, cypher: str, parameters: Parameters | None = None) -> Rows:
        """One transaction, retried after a deadlock or a change of leader."""
        work = _run if self._given else _run_counted
        return self._ask(lambda session: session.execute_write(work, cypher, parameters), writing=True)

    def change_schema(self, *statements: str) -> None:
        """Indexes that are created together are filled in one pass over the nodes."""

        def work(transaction: neo4j.ManagedTransaction) -> None:
            for statement in statements:
                _run(transaction, statement, None)

        self._ask(lambda session: session.execute_write(work), writing=True)

    def run(self, cypher: str, parameters: Parameters | None = None, timeout: float | None = None) -> Rows:
        """For a user's own writes. They are never repeated, and `store.is_untouched` notices them."""
        query = neo4j.Query(cypher, timeout=timeout)
        return self._ask(lambda session: _rows(session.run(query, dict(parameters or {}))), writing=True)

    def last_transaction(self) -> int | None:
        """The number of the last commit by anybody, or None if it cannot be told."""

        def work(session: neo4j.Session) -> int | None:
            session.run("RETURN 1").consume()
            return transaction_number(session.last_bookmarks().raw_values)

        return self._ask(work, writing=False)

    def require_space(self, needed: int = 0) -> None:
        """Refuse to add `needed` bytes to the managed store if that would leave its disk nearly full."""
        if self.server:
            self.server.require_space(needed + disk_space.RESERVE_BYTES)

    def _ask(self, work: Callable[[neo4j.Session], Result], writing: bool) -> Result:
        """After a failed write to its files, Neo4j refuses to begin any transaction until it is restarted."""
        self.connect()
        pid = self._server_pid
        with suppress(NeedsRestartError), self._session(writing) as session:
            return work(session)
        assert self.server
        self.server.stop_failed(pid)
        self.progress.note("Neo4j had stopped serving after a failure, so it is restarted.")
        self.disconnect()
        with self._session(writing) as session:
            return work(session)

    @contextmanager
    def _session(self, writing: bool) -> Iterator[neo4j.Session]:
        driver = self.connect()
        if writing and self.server:
            self.server.require_space(disk_space.MIN_BYTES)
        with (
            self._explained(self.address, writing),
            driver.session(
                database=self.address.database, bookmark_manager=self._bookmarks, fetch_size=-1
            ) as session,
        ):
            yield session

    @contextmanager
    def _explained(self, address: Address, writing: bool) -> Iterator[None]:
        try:
            yield
        except (neo4j.exceptions.GqlError, neo4j.exceptions.DriverError) as error:
            failure = explain(error, address, self.is_managed, writing)
            if (
                self.server
                and isinstance(error, neo4j.exceptions.DatabaseError)
                and not isinstance(failure, NeedsRestartError)
            ):
                disk_space.refuse_if_full(self.server.folder, f"{error} {self._status_message()}")
            raise failure from None

    def _status_message(self) -> str:
        """Why the database has stopped serving, if it has. The failed query is not told."""
        with suppress(neo4j.exceptions.GqlError, neo4j.exceptions.DriverError):
            if driver := self._driver:
                with driver.session(database="system") as session:
                    return " ".join(session.run("SHOW DATABASE neo4j YIELD statusMessage").value())
        return ""

    def _open(self) -> neo4j.Driver:
        address = self._address = self._given or self._start_managed()
        with self._explained(address, writing=False), ExitStack() as on_failure:
            driver = neo4j.GraphDatabase.driver(
                address.uri,
                auth=(address.username, address.password) if address.password else None,
                connection_timeout=_CONNECT_SECONDS,
                max_transaction_retry_time=_RETRY_SECONDS,
                initial_retry_delay=0.1,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            )
            on_failure.callback(driver.close)
            if self._given:
                self._check_version(driver, address)
            on_failure.pop_all()
        return driver

    def _check_version(self, driver: neo4j.Driver, address: Address) -> None:
        try:
            agent = driver.get_server_info().agent
        except neo4j.exceptions.ConfigurationError:  # the driver refuses to filter notifications before 5.7
            raise too_old(address, "older than 5.7") from None
        version = re.search(r"(\d+)\.(\d+)", agent)
        if version and (int(version[1]), int(version[2])) < OLDEST_SERVER:
            raise too_old(address, f"version {version[0]}")

    def _start_managed(self) -> Address:
        if not self.server:
            self.server = ManagedServer(progress=self.progress)
            self._holds.enter_context(self.server.in_use())
        endpoint = self.server.start()
        if self._restore and self.server.awaits_restoring:
            self._holds.close()  # the bulk importer is used only while no other client holds the server
            try:
                self._restore(self.progress)
            finally:
                self._holds.enter_context(self.server.in_use())
            endpoint = self.server.start()
        self.browser_url, self._server_pid = endpoint.browser_url, endpoint.pid
        return Address(endpoint.uri, endpoint.username, endpoint.password, "neo4j")


def _run(transaction: neo4j.ManagedTransaction, cypher: str, parameters: Parameters | None) -> Rows:
    return _rows(transaction.run(cypher, dict(parameters or {})))


def _run_counted(transaction: neo4j.ManagedTransaction, cypher: str, parameters: Parameters | None) -> Rows:
    """Count the transaction as heapgraph's own, so that `store.is_untouched` can notice those of others."""
    rows = _run(transaction, cypher, parameters)
    transaction.run("MATCH (s:HeapgraphStore) SET s.writes = s.writes + 1").consume()
    return rows


def _rows(result: neo4j.Result) -> Rows:
    columns = list(result.keys())
    return Rows([dict(zip(columns, map(plain, record), strict=True)) for record in result], columns)
