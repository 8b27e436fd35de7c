"""heapgraph against reap and heapy, in one run: python benchmarks/run.py [PART...]

Needs Linux, Ruby with Rails and sqlite3, heapy, and reap (`cargo install reap`); the part `jruby` needs JRuby.
"""

import argparse
import compileall
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measure import Measure, end_processes_in, measure
from table import Table

from heapgraph.common.locks import locked
from heapgraph.database.managed import aot
from heapgraph.database.managed.jars import Distribution

HERE = Path(__file__).parent
EXAMPLES = sorted((HERE.parent / "examples").glob("*.json.gz"))
SHAPES = ("list", "array", "referrers", "classes")
LEAKED = "Storefront::Entry"
JRUBY_SESSIONS = "363000"  # a dump of about 700 MB

table = Table()
report = table.add


class Home:
    """A heapgraph home with a managed server of its own."""

    def __init__(self, folder: Path, python: str = sys.executable) -> None:
        self.folder, self.python = folder, python

    def __call__(self, *arguments: str | Path, **environment: str) -> Measure:
        command = [self.python, "-m", "heapgraph", *arguments]
        return measure(command, {"HEAPGRAPH_HOME": str(self.folder), **environment}, self.folder)

    def json(self, *arguments: str | Path):
        return json.loads(self(*arguments, "--format", "json").output)

    def empty(self) -> None:
        if names := [dump["name"] for dump in self.json("dumps")]:
            self("drop", *names)


class Benchmark:
    """One round."""

    def __init__(self, folder: Path, other_python: str | None) -> None:
        self.folder, self.other_python = folder, other_python
        self.loaded: dict[str, Measure] = {}
        self.reaped: dict[Path, Measure] = {}

    def first_run(self) -> None:
        """No compiled kernels, no AOT caches and no home; only the download is spared."""
        peer = self.other_python and report("the demo, other install", self._demo(self.other_python))
        report("the demo, fresh install", self._demo(sys.executable), peer)
        report("the demo, kernels compiled", self._demo(sys.executable, has_kernels=True), peer)

    def million(self) -> None:
        files = self._rails(1_000_000)
        reap = self._reap(files[0])
        with self._home() as home:
            report("top, new file, server running", home("top", files[0]), reap, 0.35)
            self._first_questions(home, files[0], reap, "")
            report("its first Cypher query", home("top", files[0], "--by", "site"), reap)
            home("db", "stop")
            for words in (["top"], ["why", LEAKED]):
                report(f"{words[0]}, loaded, server stopped", home(*words, files[0]), reap, 0.1)
            report("db start alone", home("db", "start"), reap)
            home.empty()
            home("db", "stop")
            report("top, new file, server stopped", home("top", files[0]), reap, 0.75)
            report("its first Cypher query, server stopped", home("top", files[0], "--by", "site"), reap)

    def cold_cypher(self) -> None:
        """A question that needs the server, which starts while the file is parsed."""
        file = self._rails(1_000_000)[0]
        reap = self._reap(file)
        with self._home() as home:
            home("db", "stop")
            report("top --by site, new file, server stopped", home("top", file, "--by", "site"), reap)

    def verdict(self) -> None:
        files = self._rails(1_000_000)
        heapy = report("heapy diff", measure(["heapy", "diff", *files], {}))
        with self._home() as home:
            leaks = report("leaks, three new files", home("leaks", *files), heapy, 0.5)
            report("leaks, loaded", home("leaks", *files), heapy)
            holder = home.json("leaks", *files)["suspects"][0]["holders"][0]["address"]
            report(
                "whatif on its holder, against leaks", home("whatif", files[2], "--clear", holder), leaks, 0.2
            )
            report("diff --by object, after leaks", home("diff", *files, "--by", "object"), heapy)
            report("walk --since, after leaks", home("walk", files[2], "--since", files[1]), heapy)

    def load(self) -> None:
        file = self._rails(1_000_000)[0]
        reap = self._reap(file)
        with self._home() as home:
            home("load", EXAMPLES[0])
            self.loaded["load"] = report("load, beside one small dump", home("load", file), reap)
            for name, result in self._questions(home, file).items():
                self.loaded[name] = report(f"{name}, objects loaded", result, reap, 0.1)

    def crowded(self) -> None:
        files = self._rails(1_000_000)
        reap = self._reap(files[0])
        with self._home() as home:
            home("load", *files[:2])
            report("load, beside two others", home("load", files[2]), reap)

    def uri(self) -> None:
        file = self._rails(1_000_000)[0]
        reap = self._reap(file)
        with self._home() as home:
            server = home.json("db", "status")
            password = Path(server["password_file"]).read_text().strip()
            report("load by --uri", home("load", file, "--uri", server["uri"], NEO4J_PASSWORD=password), reap)

    def ten_million(self) -> None:
        file = self._rails(10_000_000)[0]
        reap = self._reap(file)
        with self._home() as home:
            report("10M: top, new file", home("top", file), reap, 0.3)
            self._first_questions(home, file, reap, "10M: ")
            home.empty()
            report("10M: top --memory 2GB", home("top", file, "--memory", "2GB"), reap)

    def ten_million_verdict(self) -> None:
        files = self._rails(10_000_000)
        with self._home() as home:
            report("10M: leaks, three new files", home("leaks", *files))
            report("10M: diff --by object, after leaks", home("diff", *files, "--by", "object"))

    def ten_million_load(self) -> None:
        file = self._rails(10_000_000)[0]
        with self._home() as home:
            results = {"load": home("load", file)}
            for name, result in (results | self._questions(home, file)).items():
                report(
                    f"10M: {name} against 1M", result, self.loaded.get(name), None if name == "load" else 2
                )

    def shapes(self) -> None:
        (ordinary, *_) = self._rails(1_000_000)
        with self._home() as home:
            usual_top = report("ordinary: top", home("top", ordinary))
            usual_objects = report("ordinary: adding the objects", home("load", ordinary))
        for shape in SHAPES:
            file = self.folder / f"{shape}.json"
            if not file.with_suffix(".address").exists():
                address = subprocess.check_output(["ruby", HERE / "shapes.rb", shape, file])
                file.with_suffix(".address").write_bytes(address)
            address = file.with_suffix(".address").read_text().strip()
            with self._home() as home:
                report(f"{shape}: top", home("top", file), usual_top, 3)
                report(f"{shape}: adding the objects", home("load", file), usual_objects, 3)
                for arguments in (("why", address), ("walk", "--address", address), ("flamegraph",)):
                    result = home(*arguments)
                    report(f"{shape}: {arguments[0]}, {result.output.count(chr(10))} lines", result)

    def jruby(self) -> None:
        file = self.folder / "jruby.hprof"
        if not file.exists():
            subprocess.run(["jruby", "-J-Xmx2g", HERE / "jruby_heap.rb", JRUBY_SESSIONS, file], check=True)
        cruby = self._rails(10_000_000)[0]
        with self._home() as home:
            usual = report("CRuby, 10 million records: top", home("top", cruby))
            report(f"JRuby, {file.stat().st_size / 1e6:.0f} MB: top", home("top", file), usual, 2)

    def _demo(self, python: str, has_kernels: bool = False) -> Measure:
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            folder, jars = Path(name), Distribution().folder
            shutil.copytree(jars, folder / "cache" / jars.name, ignore=shutil.ignore_patterns("aot"))
            kernels = self.folder / "kernels"
            if not has_kernels:
                shutil.rmtree(kernels, ignore_errors=True)
            fresh = {"HEAPGRAPH_CACHE": str(folder / "cache"), "NUMBA_CACHE_DIR": str(kernels)}
            home = Home(folder / "home", python)
            try:
                return home("leaks", *EXAMPLES, **fresh)
            finally:
                home("db", "stop")
                end_processes_in(folder)  # the training of the AOT caches

    def _first_questions(self, home: Home, file: Path, reap: Measure, prefix: str) -> None:
        """While only the outline is in Neo4j."""
        why = report(
            f"{prefix}first why, after top", home("why", LEAKED, file, "--format", "json"), reap, 0.15
        )
        address = json.loads(why.output)["paths"][0]["steps"][-1]["address"]
        for words in (["show", address], ["walk", "--address", address]):
            report(f"{prefix}{words[0]}, after that", home(*words, file), reap, 0.1)

    def _questions(self, home: Home, file: Path) -> dict[str, Measure]:
        address = home.json("why", LEAKED, file)["paths"][0]["steps"][-1]["address"]
        return {words[0]: home(*words, file) for words in (["top"], ["why", address], ["show", address])}

    def _reap(self, file: Path) -> Measure:
        if file not in self.reaped:
            self.reaped[file] = report(f"reap {file.name}", measure(["reap", file], {}))
        return self.reaped[file]

    def _rails(self, objects: int) -> list[Path]:
        files = [self.folder / f"rails-{objects // 1_000_000}m-{number}.json" for number in (1, 2, 3)]
        if not files[-1].exists():
            temporaries = [file.with_suffix(".part") for file in files]
            subprocess.run(["ruby", HERE / "bigheap.rb", str(objects), *temporaries], check=True)
            for temporary, file in zip(temporaries, files, strict=True):
                temporary.rename(file)
        for file in files:  # so that nobody pays for reading the disk
            subprocess.run(["cat", file], stdout=subprocess.DEVNULL, check=True)
        return files

    @contextmanager
    def _home(self) -> Iterator[Home]:
        """Its server runs, has done one small leak hunt, and is empty."""
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            home = Home(Path(folder))
            try:
                home("leaks", *EXAMPLES)
                home.empty()
                _await_aot_caches()
                yield home
            finally:
                home("db", "stop")


def _await_aot_caches() -> None:
    """Their training would compete with what is measured."""
    with locked(aot.cache_file(Distribution(), aot.PROGRAMS[0]).parent):
        pass


def main() -> None:
    parts = [name for name in vars(Benchmark) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"out of {', '.join(parts)}; all by default")
    parser.add_argument(
        "--folder", type=Path, default=HERE.parent / "build" / "benchmark", help="keeps the dumps"
    )
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of this many")
    parser.add_argument(
        "--against", metavar="PYTHON", help="that of another install, as the peer of first_run"
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)}")
    if missing := [name for name in ("ruby", "reap", "heapy") if not shutil.which(name)]:
        parser.error(f"install {' and '.join(missing)} first")
    # As `pip install` does; a checkout may lack the bytecode.
    for folder in ("src", "api", "capture", "cli", "common", "database", "diagnosis", "loader", "queries"):
        compileall.compile_dir(HERE.parent / folder, quiet=1)
    options.folder.mkdir(parents=True, exist_ok=True)
    for _ in range(options.rounds):
        benchmark = Benchmark(options.folder.absolute(), options.against)
        for part in options.parts or parts:
            getattr(benchmark, part)()
    print(table)


if __name__ == "__main__":
    main()
