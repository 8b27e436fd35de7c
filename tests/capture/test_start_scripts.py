"""A program boots under heapgraph however it is started."""

import shutil
import subprocess
from pathlib import Path

import pytest

from heapgraph.capture import agent
from heapgraph.capture.program import Program
from support import outside

GEM = Path(__file__).resolve().parents[2] / "agent"
SOCKETS = 'p Dir.children(ENV["HEAPGRAPH_SOCKETS"]).include?("#{$$}.sock")'


def printed(command, tmp_path, capfd):
    with (tmp_path / "out").open("w") as out, Program(command, stdout=out) as program:
        status = program.wait(60)
    assert (status, capfd.readouterr().err) == (0, "")
    return (tmp_path / "out").read_text().split()


@pytest.mark.parametrize("folder", ["plain", "with a space"])
def test_a_script_may_set_rubylib(folder, tmp_path, monkeypatch, capfd):
    (tmp_path / folder).mkdir()
    monkeypatch.setattr(agent, "AGENT_FILE", Path(shutil.copy(agent.AGENT_FILE, tmp_path / folder)))
    monkeypatch.setenv("HEAPGRAPH_CACHE", str(tmp_path / "cache"))
    command = ["sh", "-c", 'RUBYLIB=lib "$0" -e "$1"', outside.ruby(), SOCKETS]
    assert printed(command, tmp_path, capfd) == ["true"]


def test_a_program_may_have_the_gem_in_its_gemfile(tmp_path, monkeypatch, capfd):
    (tmp_path / "Gemfile").write_text(f'gem "heapgraph", path: "{GEM}"\n')
    monkeypatch.chdir(tmp_path)
    subprocess.run(["bundle", "install", "--local"], check=True, capture_output=True)
    code = f"""
      Bundler.require
      require "heapgraph/leak_check"
      {SOCKETS}, ObjectSpace.each_object(UNIXServer).count
      kept = []
      p Heapgraph::LeakCheck.run(calls: 30) {{ kept << Object.new }}.leak?
    """
    command = ["bundle", "exec", "sh", "-c", 'RUBYLIB="lib:$RUBYLIB" ruby -w -e "$0"', code]
    assert printed(command, tmp_path, capfd) == ["true", "1", "true"]
