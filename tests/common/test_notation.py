import pytest

from heapgraph.common.notation import Hop, key_name, path_text
from heapgraph.common.origins import gem_of

ROOT = Hop("(VM)", is_root=True)


@pytest.mark.parametrize(
    ("hops", "text"),
    [
        (
            [
                Hop("Registry"),
                Hop("Hash", "::CACHE", is_container=True),
                Hop("Session", '["user:42"]'),
                Hop("String", "@payload"),
            ],
            'Registry::CACHE["user:42"] → Session @payload → String',
        ),
        (
            [Hop("Registry"), Hop("Hash", is_container=True), Hop("Session", "[3]")],
            "Registry → Hash[3] → Session",
        ),
        ([ROOT, Hop("Array", "$log", is_container=True), Hop("String", "[0]")], "$log[0] → String"),
        ([ROOT, Hop("Ractor"), Hop("Thread"), Hop("Array")], "Thread → Array"),
        (
            [
                Hop("App"),
                Hop("Queue"),
                Hop("(hidden Array)", is_container=True, is_storage=True),
                Hop("Job", "[7]"),
            ],
            "App → Queue → Job",
        ),
        (
            [Hop("App"), Hop("Proc"), Hop("(env)", is_storage=True), Hop("Job", "(local job)")],
            "App → Proc (local job) → Job",
        ),
        ([Hop("App"), *[Hop("Node", "@next")] * 6], "App @next → (Node @next) ×5 → Node"),
        ([Hop("App"), *[Hop("Node"), Hop("Array")] * 3], "App → (Node → Array) ×3"),
    ],
)
def test_paths(hops, text):
    assert path_text(hops) == text


def test_keys():
    assert [key_name('a"b', False), key_name("ok", True), key_name(None, False)] == [
        '["a\\"b"]',
        "[:ok]",
        "[…]",
    ]


@pytest.mark.parametrize(
    ("file", "gem"),
    [
        ("/home/deploy/.rbenv/versions/3.2.2/lib/ruby/gems/3.2.0/gems/rack-2.2.8/lib/rack.rb", "rack"),
        ("/app/vendor/bundle/ruby/3.3.0/gems/nokogiri-1.16.0-x86_64-linux/lib/nokogiri.rb", "nokogiri"),
        ("/usr/local/bundle/bundler/gems/my-fork-0123456789ab/lib/my_fork.rb", "my-fork"),
        ("/usr/share/rubygems-integration/all/gems/activerecord-6.1.7/lib/active_record.rb", "activerecord"),
        ("/usr/lib/ruby/vendor_ruby/sqlite3/database.rb", "sqlite3"),
        ("/usr/local/lib/ruby/3.3.0/set.rb", "(ruby)"),
        ("<internal:kernel>", "(ruby)"),
        ("/srv/shop/app/models/order.rb", "(application)"),
        ("/srv/shop/app/models/gems/ruby.rb", "(application)"),
        ("/srv/shop/gems/billing/lib/invoice.rb", "(application)"),
        (
            "/usr/lib/ruby-gems/extensions/x86_64-linux/3.1.0/nokogiri-1.13.10/nokogiri/nokogiri.so",
            "nokogiri",
        ),
        ("parser.y", "(unknown gem)"),
        ("/srv/app/lib/query/parser.y", "(application)"),
    ],
)
def test_whose_file_it_is(file, gem):
    assert gem_of(file) == gem
