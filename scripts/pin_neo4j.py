"""Rewrite a checksummed list of Neo4j's jars. Needs Maven, which resolves the dependency tree.

python scripts/pin_neo4j.py 2026.08.1 --browser 5.24.0 -o database/managed/jars.txt
"""

import argparse
import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>heapgraph</groupId><artifactId>pin</artifactId><version>0</version>
<dependencies>{}</dependencies></project>"""
DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
HEADER = "# Written by scripts/pin_neo4j.py. In class path order: Maven coordinates, SHA-256, bytes.\n"


def resolve(roots: list[tuple[str, str, str]], folder: Path) -> list[str]:
    """One line for each jar that `roots` need at run time."""
    repository, listing = folder / "repository", folder / "classpath"
    (folder / "pom.xml").write_text(POM.format("".join(DEPENDENCY.format(*root) for root in roots)))
    options = [f"-Dmaven.repo.local={repository}", f"-Dmdep.outputFile={listing}", "-DincludeScope=runtime"]
    subprocess.run(
        ["mvn", "--quiet", "--batch-mode", "--strict-checksums", "dependency:build-classpath", *options],
        cwd=folder,
        check=True,
    )
    jars = [Path(entry) for entry in listing.read_text().strip().split(os.pathsep)]
    # parquet-floor replaces some of Hadoop's classes. Anywhere but first, Parquet import fails.
    jars.sort(key=lambda jar: not jar.name.startswith("parquet-floor"))
    return [describe(jar, repository) for jar in jars if jar.suffix == ".jar"]


def describe(jar: Path, repository: Path) -> str:
    *group, artifact, version, _ = jar.relative_to(repository).parts
    classifier = jar.stem.removeprefix(f"{artifact}-{version}").removeprefix("-")
    coordinates = ":".join(filter(None, [".".join(group), artifact, version, classifier]))
    content = jar.read_bytes()
    return f"{coordinates} {hashlib.sha256(content).hexdigest()} {len(content)}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("version", help="version of Neo4j Community")
    parser.add_argument("--browser", help="version of Neo4j Browser; left out if not given")
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    roots = [("org.neo4j", "neo4j", arguments.version)]
    if arguments.browser:
        roots.append(("org.neo4j.client", "neo4j-browser", arguments.browser))
    with tempfile.TemporaryDirectory() as folder:
        arguments.output.write_text(HEADER + "".join(resolve(roots, Path(folder))))


if __name__ == "__main__":
    main()
