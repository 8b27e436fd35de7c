"""`top --by gem` and `diff --by gem`, on real untraced processes."""

import gzip
import subprocess
from pathlib import Path

import pytest

from heapgraph import redact
from support import outside
from support.heaps import DATA, Heap
from support.series import new_base

# The gem's name comes after the 80 characters that are kept of a string.
BUNDLE = f"{'deep/' * 16}bundle/gems"
LOADER = """
module Loader
  def self.setup(name, file); Object.autoload(name, file); end
  def self.namespace(name); Object.const_set(name, Module.new); end
end
"""
APP = """
require "objspace"
require "loader"
Loader.setup(:Tables, "tables")
Loader.namespace(:Admin)
require "patches"
Kept = Tables
module Admin
  @rows = "a" * 300_000
  def self.rows; end
end
$log = "l" * 200_000
$client = Tables::Client.new
%s
GC.start
File.open(ARGV[0], "w") { |file| ObjectSpace.dump_all(output: file) }
"""


def gem(folder, name, source):
    lib = folder / BUNDLE / name / "lib"
    lib.mkdir(parents=True)
    (lib / f"{name.rpartition('-')[0]}.rb").write_text(source)
    return f"-I{lib}"


def deploy(folder, version, table_bytes, ruby=None, more=False):
    tables = f"""
    module Tables
      LIMIT = 3
      STATES = Array.new(10) {{ "t" * {table_bytes // 10} }}
      @cache, @template = Array.new(2) {{ "k" * 40_000 }}, "index.html.erb"
      class Client
        def initialize; @buffer = "c" * 400_000; end
      end
    end
    """
    methods = "".join(
        f"def patch{n}(a); [a, {n}, 'literal {n}'].map {{ |b| b.to_s }}; end\n" for n in range(1000)
    )
    paths = [
        gem(folder, "loader-1.0.0", LOADER),
        gem(folder, f"tables-{version}", tables),
        gem(folder, "patches-3.1.4", f"class String\n{methods}PATCHED = 'p' * 500_000\nend"),
        gem(folder, "charts-0.9.0", "CHARTS = 'c' * 700_000"),
    ]
    (folder / "app.rb").write_text(APP % ('require "charts"' if more else ""))
    dump = folder / f"deploy-{version}.json"
    subprocess.run([outside.ruby(ruby), "--disable-gems", *paths, folder / "app.rb", dump], check=True)
    return dump


@pytest.fixture(scope="module")
def deploys(tmp_path_factory):
    return (
        deploy(tmp_path_factory.mktemp("before"), "1.2.0", 1_000_000),
        deploy(tmp_path_factory.mktemp("after"), "2.0.1", 3_000_000, more=True),
    )


def costs(cli, file, *flags):
    return {row["gem"]: row for row in cli.json("top", file, "--by", "gem", "-n", 999, *flags)}


@pytest.mark.parametrize(
    "ruby", [None, *(pytest.param(each, marks=pytest.mark.extended) for each in ("2.7", "3.4", "4.0"))]
)
def test_code_and_constants_count_for_the_gem_that_defines_them(cli, graph, deploys, tmp_path, ruby):
    file = deploy(tmp_path, "1.2.0", 1_000_000, ruby) if ruby else deploys[0]
    found, info = costs(cli, file), graph.dump(file).info
    data = {name: row["bytes"] - row["code_bytes"] for name, row in found.items()}
    planted = {
        "tables": 1_480_000,
        "patches": 500_000,
        "(application)": 300_000,
        "(global variables)": 200_000,
    }
    assert {name: data[name] for name in planted} == pytest.approx(planted, abs=15_000)
    assert found["loader"]["bytes"] < 10_000 and found["patches"]["code_bytes"] > 800_000
    assert (found["tables"]["version"], info.traced_objects) == ("1.2.0", 0)
    assert sum(row["bytes"] for row in found.values()) == info.reachable_bytes


def test_gem_costs(server, deploys):
    rows = server.query("gem-costs", deploys[0], limit=2)
    assert [(row["gem"], row["version"]) for row in rows] == [("patches", "3.1.4"), ("tables", "1.2.0")]


def test_gem_growth(server, deploys):
    rows = server.query("gem-growth", *deploys, limit=2)
    assert [(row["gem"], row["versions"]) for row in rows] == [
        ("tables", ["1.2.0", "2.0.1"]),
        ("charts", [None, "0.9.0"]),
    ]


def test_redaction_changes_no_figure(cli, deploys, tmp_path):
    (copy,) = redact([deploys[0]], tmp_path / "redacted-deploy.json")
    assert costs(cli, copy.file) == costs(cli, deploys[0], "--redact") == costs(cli, deploys[0])
    assert "deep/" not in Path(copy.file).read_text()


def test_diff_matches_gems_across_versions(cli, deploys):
    tables, charts, *others = cli.json("diff", *deploys, "--by", "gem")
    assert [tables["growth_bytes"], charts["growth_bytes"]] == pytest.approx([2_000_000, 700_000], abs=5000)
    assert all(abs(row["growth_bytes"]) < 20_000 for row in others)
    text = cli("diff", *deploys, "--by", "gem")
    assert all(words in text.stdout for words in ("1.2.0 → 2.0.1", "absent → 0.9.0", "In all +2.7 MB"))
    assert "different processes" not in text.stderr


def test_code_whose_path_ruby_omits_is_not_passed_off_as_rubys(cli, tmp_path):
    """A dump has no value for a string that is not ASCII."""
    found = costs(cli, deploy(tmp_path / "josé", "1.2.0", 1_000_000))
    assert "tables" not in found and found["(unknown gem)"]["bytes"] > 2_500_000


def test_a_script_without_a_suffix_is_the_applications(cli, tmp_path):
    dump = "File.open('script.json', 'w') { |file| ObjectSpace.dump_all(output: file) }"
    (tmp_path / "worker").write_text(f"ROWS = 'r' * 900_000\n{dump}")
    subprocess.run([outside.ruby(), "-robjspace", "worker"], check=True, cwd=tmp_path)
    assert costs(cli, tmp_path / "script.json")["(application)"]["bytes"] == pytest.approx(
        900_000, abs=10_000
    )


def test_a_recordings_dump_bills_the_main_script_whose_path_is_redacted(cli, tmp_path):
    (recorded,) = (DATA / "recordings" / "1").glob("*/3.json.gz")
    (file := tmp_path / "recorded-gems.json").write_bytes(gzip.decompress(recorded.read_bytes()))
    found = costs(cli, file)
    assert found["(application)"]["bytes"] > 45_000_000 > 20 * found["(ruby)"]["bytes"]


def test_a_dump_without_code_says_what_its_figures_are(cli, tmp_path):
    heap = Heap(new_base())
    bare = heap.write(tmp_path / "no-code-1.json")
    heap.module("Mail", heap.instance("Part", file="/gems/mail-2.7.1/lib/mail.rb", line=1, generation=1))
    traced = heap.write(tmp_path / "no-code-2.json")
    by_site = cli("top", traced, "--by", "gem")
    assert "mail" in by_site.stdout and "by the file that allocated" in " ".join(by_site.stderr.split())
    for arguments in (["top", bare], ["diff", bare, traced]):
        assert "does not say which gem" in cli(*arguments, "--by", "gem", status=1).stderr


# Each gem's feature, and what that needs of others.
REAL_GEMS = {
    "mail": "mail date net/smtp mini_mime yaml securerandom base64 uri shellwords singleton delegate",
    "addressable": "addressable/template public_suffix",
    "tzinfo": "tzinfo concurrent date strscan set",
    "sequel": "sequel bigdecimal date time uri",
    "rake": "rake fileutils optparse ostruct singleton set etc",
}


@pytest.mark.extended
def test_real_gems_loaded_together_cost_what_each_costs_alone(cli, tmp_path):
    def alone(features):
        ran = subprocess.run(
            [outside.ruby(), Path(__file__).with_name("gem_alone.rb"), *features], capture_output=True
        )
        return int(ran.stdout) if ran.stdout else outside.missing(f"the gem with {features[0]}")

    expected = {name: alone(features.split()) for name, features in REAL_GEMS.items()}
    required = [f"-r{features.split()[0]}" for features in REAL_GEMS.values()]
    dump = "GC.start; File.open(ARGV[0], 'w') { |file| ObjectSpace.dump_all(output: file) }"
    subprocess.run([outside.ruby(), "-robjspace", *required, "-e", dump, tmp_path / "gems.json"], check=True)
    found = costs(cli, tmp_path / "gems.json")
    assert {name: found[name]["bytes"] for name in expected} == pytest.approx(expected, rel=0.1)
