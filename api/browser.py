"""Neo4j Browser: a link with the login and a query filled in, and files to import into it."""

import os
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from heapgraph.api.coverage import cover_dumps, named_dumps
from heapgraph.api.library import Examples
from heapgraph.api.object_names import with_addresses
from heapgraph.api.store import Store
from heapgraph.api.stored import DumpReference
from heapgraph.common.errors import HeapgraphError
from heapgraph.queries import catalog

FIRST_QUERY = "top-paths"
# Neo4j's web server refuses a request whose URL and headers are over 8 KB.
_MAX_URL_LENGTH = 6500


@dataclass(frozen=True)
class BrowserLink:
    url: str  # for a server of the user's own: where Browser is unless it was configured otherwise
    managed: bool
    uri: str
    username: str
    password_file: str | None  # only for the managed server
    cypher: str
    has_query: bool  # False if `cypher` is too long for the URL, and must be pasted


def browser_link(
    store: Store,
    query: str | None = None,
    dumps: Sequence[DumpReference] = (),
    parameters: Mapping[str, Any] | None = None,
) -> BrowserLink:
    """`query` is a query's name or file, or Cypher."""
    is_cypher = query is not None and len(query.split()) > 1 and not query.endswith(".cypher")
    chosen = catalog.ad_hoc(query) if query and is_cypher else catalog.find(query or FIRST_QUERY)
    dumps, parameters = with_addresses(store, chosen, dumps, parameters or {})
    examples = Examples(store, dumps)
    cypher = examples.runnable(chosen, parameters)
    # Whatever this query needs, the next one that is typed into Browser may be about objects.
    cover_dumps(store, [*(dump.info for dump in examples.given), *named_dumps(store, cypher, {})])

    address, server = store.database.address, store.database.server
    # In a container, the user's web browser reaches the server by other addresses than this process does.
    uri = address.uri if server else os.environ.get("HEAPGRAPH_BROWSER_BOLT") or address.uri
    parts = urlsplit(uri)
    host = f"[{parts.hostname}]" if ":" in (parts.hostname or "") else parts.hostname
    usual = f"https://{host}:7473/browser/" if "+s" in parts.scheme else f"http://{host}:7474/browser/"
    page = server.start_browser().browser_url if server else os.environ.get("HEAPGRAPH_BROWSER_URL") or usual
    # A web browser checks certificates itself, so Neo4j Browser knows no `+ssc`.
    login = {"dbms": f"{parts.scheme.replace('+ssc', '+s')}://{address.username}@{parts.netloc}"}
    login |= {"db": address.database} if address.database and not server else {}
    url = f"{page}?{urlencode(login | {'cmd': 'edit', 'arg': cypher}, safe=':,()*/@')}"
    has_query = len(url) <= _MAX_URL_LENGTH
    return BrowserLink(
        url=url if has_query else f"{page}?{urlencode(login, safe=':/@')}",
        managed=server is not None,
        uri=uri,
        username=address.username,
        password_file=str(server.status().password_file) if server else None,
        cypher=cypher,
        has_query=has_query,
    )


def write_browser_files(store: Store, folder: str | os.PathLike[str]) -> list[Path]:
    """Write the library as favourites, with values from the dump loaded last, and the style sheet."""
    examples = Examples(store)
    # Browser names a favourite after its first line.
    scripts = {
        f"heapgraph {query.topic}/{query.name}.cypher": (
            f"// {query.name}\n{query.header}\n{examples.runnable(query, {})}\n"
        )
        for query in catalog.all_queries(store.progress.warn)
    }
    favourites, style = Path(folder, "heapgraph-favourites.zip"), Path(folder, "heapgraph.grass")
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(favourites, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, script in scripts.items():
                archive.writestr(name, script)
        style.write_bytes(resources.files("heapgraph.queries").joinpath(style.name).read_bytes())
    except OSError as error:
        raise HeapgraphError(
            f"Cannot write to {folder}: {error.strerror}.", "Choose another folder."
        ) from None
    return [favourites, style]
