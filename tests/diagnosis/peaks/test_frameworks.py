"""The agent learns what a thread is doing from the real frameworks."""

import urllib.request

import pytest

from support import outside
from support.live import need_gem, ruby_process

pytestmark = pytest.mark.extended

NAME = "Heapgraph.const_get(:Activity).of(Thread.current)&.name"
HOOK = "Heapgraph.const_get(:Frameworks).hook"


@pytest.mark.parametrize(
    ("gem", "code", "name"),
    [
        (
            "rake",
            f'require "rake"; {HOOK}; Rake::Task.define_task("db:import") {{ $name = {NAME} }}.invoke',
            "db:import",
        ),
        (
            "activejob",
            f"""require "active_job"; ActiveJob::Base.logger = Logger.new(nil); {HOOK}
            class ReportJob < ActiveJob::Base; def perform(_, to:); $name = {NAME}; end; end
            ReportJob.perform_now("secret", to: 1)""",
            "ReportJob",
        ),
    ],
)
def test_tasks_and_jobs(gem, code, name):
    need_gem(gem)
    with ruby_process(code) as target:
        assert target.ask("$name") == f'"{name}"'


def test_plain_rack_under_puma(tmp_path):
    outside.program("puma")
    (tmp_path / "config.ru").write_text(
        f'run proc {{ |env| [200, {{}}, [env["PATH_INFO"].start_with?("/orders/") ? {NAME} : ""]] }}'
    )
    code = f"""require "puma"; require "puma/configuration"; {HOOK}
    server = Puma::Server.new(Puma::Configuration.new {{ |config| config.rackup "config.ru" }}.tap(&:clamp).app)
    $port = server.add_tcp_listener("127.0.0.1", 0).addr[1]
    server.run"""
    with ruby_process(code, cwd=tmp_path) as target:
        url = f"http://127.0.0.1:{target.ask('$port')}/orders/tokenword?key=secret"
        with urllib.request.urlopen(url) as response:
            assert response.read() == b"GET /orders/:id"
