from pathlib import Path
from typing import Annotated

import typer

from heapgraph import BrowserLink, Graph, to_data
from heapgraph.cli.commands.queries import Dumps, complete_query
from heapgraph.cli.options import Parameters, command, key_values
from heapgraph.cli.output import Output
from heapgraph.cli.render.words import safe
from heapgraph.common.errors import UsageError


@command()
def browser(
    graph: Graph,
    output: Output,
    query: Annotated[
        str | None,
        typer.Argument(
            metavar="[QUERY]", help="A query's name or file, or Cypher.", autocompletion=complete_query
        ),
    ] = None,
    dumps: Dumps = None,
    param: Parameters = None,
    launch: Annotated[
        bool, typer.Option("--open/--no-open", help="Open the link in your web browser.")
    ] = True,
    save: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Instead, write favourites and a style sheet to import into Browser."
        ),
    ] = None,
) -> None:
    """Open Neo4j Browser with the login and a query filled in.

    Example: heapgraph browser class-paths -p class=Session
    """
    if save:
        if query or param:
            raise UsageError(
                "--save writes all queries, so it takes none.", "Run: heapgraph browser --save FOLDER"
            )
        files = [{"file": str(path)} for path in graph.write_browser_files(save)]
        listed = "".join(f"  {safe(row['file'])}\n" for row in files)
        output.emit(files, text=lambda: f"Drop these onto Neo4j Browser, one at a time:\n{listed}")
        return
    link = graph.browser_link(query, dumps or [], key_values(param, "-p"))
    output.emit(link, [to_data(link)], text=lambda: _instructions(link))
    if launch and link.managed:
        import webbrowser

        webbrowser.open(link.url)


def _instructions(link: BrowserLink) -> str:
    """Plain text, because rich would break the URL over several lines."""
    if link.managed:
        lines = [link.url, "", f"Log in as {link.username}, with the password in {link.password_file}"]
    else:
        lines = [
            "Open the Browser of your Neo4j. On its usual port, that is:",
            link.url,
            "",
            f"Connect to {link.uri} as {link.username}, with your own password.",
            "For Aura, open Query in its console and paste what `heapgraph queries NAME` prints.",
        ]
    if not link.has_query:
        lines += ["", "The query is too long for a link. Paste it:", *link.cypher.splitlines()]
    return "".join(f"{safe(text)}\n" for text in lines)
