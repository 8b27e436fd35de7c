"""The agent works as a gem and as the single file that is built from it."""

import os
import shutil
import subprocess

from heapgraph import agent_path, attach
from support import outside
from support.live import ruby_process

GEM = outside.PROJECT / "agent"


def test_a_copy_works_alone_under_any_name(tmp_path):
    copy = shutil.copy(agent_path(), tmp_path / "initializer.rb")
    with ruby_process(load=str(copy)) as target, attach(target.pid) as process:
        process.dump(tmp_path / "1.json")
    assert (tmp_path / "1.json.names").stat().st_size > 0


def test_the_gem_passes_its_own_tests(version):
    code = 'Dir["test/test_*.rb"].sort.each { |file| require "./#{file}" }'
    command = [outside.ruby(version), "-w", "-Ilib", "-Itest", "-e", code]
    done = subprocess.run(command, cwd=GEM, capture_output=True, text=True)
    assert done.returncode == 0 and " 0 failures, 0 errors" in done.stdout, done.stdout + done.stderr


def test_one_line_in_a_gemfile_is_enough(tmp_path):
    repository = tmp_path / "repository"
    shutil.copytree(GEM, repository / "agent")
    git = [
        outside.program("git"),
        "-C",
        repository,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
    ]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "The gem"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    (tmp_path / "Gemfile").write_text(f'gem "heapgraph", git: "{repository}"\n')
    env = {"BUNDLE_GEMFILE": str(tmp_path / "Gemfile"), "BUNDLE_PATH": str(tmp_path / "bundle")}
    subprocess.run([outside.program("bundle"), "install", "--quiet"], env=os.environ | env, check=True)
    with (
        ruby_process("Bundler.require", load="bundler/setup", env=env) as target,
        attach(target.pid) as process,
    ):
        process.dump(tmp_path / "1.json")
    with ruby_process('require "bundler/setup"; Bundler.require', env=env) as target:  # both forms
        assert target.ask("ObjectSpace.each_object(UNIXServer).count") == "1"
        target.child.stdin.close()
        assert target.child.stderr.read() == ""
