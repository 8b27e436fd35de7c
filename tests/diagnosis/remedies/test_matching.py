"""Which entry answers, users' own entries, and where a remedy is shown."""

import re
from dataclasses import replace

import pytest

from heapgraph import LeakReport, UsageError
from heapgraph.diagnosis.remedies import catalog
from heapgraph.diagnosis.remedies.matching import with_remedies
from heapgraph.diagnosis.report import Holder, Suspect
from heapgraph.diagnosis.verdict import judge
from support import recordings
from support.outside import PROJECT

ENTRIES = {entry.name: entry for entry in catalog.built_in()}
SUBSCRIBER = "ActiveSupport::Notifications::Fanout::Subscribers::Timed"
SUBSCRIBERS = "ActiveSupport::Notifications → ActiveSupport::Notifications::Fanout → Hash → Array"


def remedy_for(holder, held, kind="container", trend="steady"):
    *via, class_name = held.split(" → ")
    holders = [Holder("0x28", kind, holder, "Array", 3, 3, None, False)]
    suspect = Suspect(
        f"{holder} → {held}", class_name, trend, "number", [], [], holders, via, 1, [], [], "", "", ""
    )
    report = LeakReport("leak", "medium", "", "", [], [], [], [suspect], [], [])
    after = with_remedies(report, catalog.built_in())
    assert replace(after, suspects=[replace(after.suspects[0], remedy=None)]) == report
    return after.suspects[0].remedy


def test_every_known_entry_has_a_source_and_words_of_its_own():
    assert all(entry.source.startswith("https://") for entry in ENTRIES.values() if entry.origin == "known")
    assert len({entry.remedy for entry in ENTRIES.values()}) == len(ENTRIES) == len(catalog.built_in())


def test_a_leak_that_only_lies_behind_a_library_is_not_blamed_on_it():
    assert remedy_for(SUBSCRIBERS, f"{SUBSCRIBER} → Proc → Timing").known == "notification-subscribers"
    assert remedy_for(f"{SUBSCRIBERS} → {SUBSCRIBER} → Proc → Array", "Timing").known is None
    assert remedy_for("Shop → Rack::Session::Pool → Hash → Hash → Array", "Item").known is None


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("many objects", "many-objects"),
        ("native", "native"),
        ("VM table", "runtime"),
        ("C global", "runtime"),
        ("unknown root", "unknown-holder"),
        ("probable finalizer", "finalizers"),
    ],
)
def test_holders_that_ruby_code_cannot_reach(kind, name):
    assert remedy_for("(VM)", "Thing", kind).summary == ENTRIES[name].remedy


@pytest.mark.parametrize(
    ("holder", "held", "name"),
    [
        ("Mailer::DEFAULT_OPTIONS[:bcc] → Array", "String", "shared-default"),
        ("Order.class → #<Class:Order> → (method) → Proc (local value) → Array", "String", "shared-default"),
        ("Order @__class_attr_tags → Array", "String", "shared-default"),
        ("Mailer::DEFAULT_CLIENT → Client @log → Array", "String", "container"),
        ("Uploads @active_uploads → Hash", "Upload", "skipped-cleanup"),
        ("Uploads @activities → Array", "Upload", "container"),
        ("Bus @listeners[:paid] → Array", "Cart", "registrations"),
        (
            "ActionView::PathRegistry @view_paths_by_class[Home] → ActionView::PathSet @paths → Array",
            "X",
            "view-paths",
        ),
    ],
)
def test_the_holders_name_tells_kinds_of_leak_apart(holder, held, name):
    assert remedy_for(holder, held).summary == ENTRIES[name].remedy


def test_what_is_only_large_gets_no_remedy_but_may_be_explained():
    assert remedy_for("Countries → Array", "Country", trend="large") is None
    assert remedy_for("Rails → ActiveSupport::Cache::MemoryStore → Hash", "String", trend="large").harmless


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("why = ", "Invalid value"),
        ('why = "a"\n[[match]]', "no remedy"),
        ('why = "a"\nremedy = "b"\ncolour = 1', "colour is none of"),
        ('why = "a"\nremedy = "b"\nharmless = "yes"', "must be a bool"),
        ('why = "a"\nremedy = "b"\nmatch = ["Cart"]', "must be a table"),
        ('why = "a"\nremedy = "b"\n[[match]]\nclass = "Cart"', "class is not one"),
        ('why = "a"\nremedy = "b"\n[[match]]\nholds = "("', "unterminated"),
    ],
)
def test_a_mistake_is_named(text, complaint):
    with pytest.raises(UsageError, match=complaint):
        catalog.parse("mine", "yours", text)


def test_a_users_entry_is_shown_everywhere_and_a_broken_one_costs_nothing(cli, examples, tmp_path):
    remedy = cli.json("leaks", *examples)["suspects"][0]["remedy"]
    assert (remedy["summary"], remedy["known"]) == (ENTRIES["container"].remedy, None)

    (example,) = re.findall(
        r"```toml\n(.*?)```", (PROJECT / "docs/reference/remedies.md").read_text(), re.DOTALL
    )
    (tmp_path / "carts.toml").write_text(example.replace("harmless = false", "harmless = true"))
    (tmp_path / "broken.toml").write_text("why = 1")
    own = {"HEAPGRAPH_REMEDIES": str(tmp_path)}
    found = cli.json("leaks", *examples, env=own)
    assert (found["verdict"], found["suspects"][0]["remedy"]["known"]) == ("leak", "carts")
    for arguments in (["leaks"], ["report"], ["report", "--format", "markdown"]):
        shown = cli(*arguments, *examples, env=own)
        assert "Run the CartSweeper job." in shown.stdout and "wiki.example.com/carts" in shown.stdout
        assert "broken.toml was left out" in shown.stderr


def test_of_the_zoo_and_redmine_only_the_known_leaks_are_named():
    """These programs were written apart from the catalogue."""
    named = {}
    for name in recordings.names():
        suspects = judge(recordings.read(name)[0]).suspects
        report = LeakReport("leak", "medium", "", "", [], [], [], suspects, [], [])
        for suspect in with_remedies(report, catalog.built_in()).suspects:
            case = name if name.startswith("redmine") else name.partition(".")[0]
            named |= {case: suspect.remedy.known} if suspect.remedy.known else {}
    assert named == {
        "redmine.healthy-hunt": "query-cache",  # of a request in flight, which makes no leak
        "cleanups": "at-exit",
        "contexts": "symbols",
        "deliveries": "test-deliveries",
        "greetings": "i18n-keys",
        "hooks_per_call": "callbacks",
        "phrases": "i18n-keys",
        "rails_queries": "query-cache",
        "rails_timing": "notification-subscribers",
        "rails_transaction": "open-transaction",
        "rails_validators": "callbacks",
        "redmine.callback": "callbacks",
        "redmine.callback,audit": "callbacks",
        "redmine.logsub": "notification-subscribers",
        "redmine.subscribe": "notification-subscribers",
        "redmine.viewpath": "view-paths",
        "reminders": "timer-tasks",
        "sessions": "rack-session-pool",
        "sweepers": "finalizers",
        "uploads": "finalizers",
        "zones": "time-zones",
    }
