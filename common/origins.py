"""Tells the user's code from gems and from Ruby's own library, by a file's path."""

import re

APPLICATION = "(application)"
RUBY = "(ruby)"
UNKNOWN_GEM = "(unknown gem)"
AGENT_FILE = "(heapgraph)"  # stands for the agent's file, wherever it lay
REDACTED_GEM = "redacted"  # stands for a library in a redacted copy that does not say which
_CODE_SUFFIXES = (".rb", ".rake", ".ru", ".erb", ".haml", ".slim", ".builder", ".jbuilder", ".so", ".bundle")
_AGENT_SOURCE = re.compile(r"heapgraph_agent\.rb$|/lib/heapgraph(?:\.rb$|/)")
_AGENT_NAME = re.compile(r"Heapgraph(?:::| |$)")
_GEM = re.compile(r".*/gems/(?!j?ruby-\d)([^/]+?)-(\d+\.[^/]*|[0-9a-f]{12})(?:/|$)")
_RUBY = re.compile(r"^<internal:|^uri:classloader:|/lib(?:64)?/(?:[\w-]+-gnu/)?ruby/|/share/ruby/")
_EXTENSION = re.compile(r"/extensions/[^/]+/[^/]+/([^/]+?)-(\d+\.[^/]*)/")
# Generated parsers name the grammar that they came from, without a folder.
_GRAMMAR_OR_LIBRARY = re.compile(r"^[^/]*\.(?:y|ry|rl|rex)$|\.(?:so|bundle)$")
_PACKAGED = re.compile(r"/vendor_ruby/(?:\d[^/]*/)?([^/.]+)")


def gem_of(file: str) -> str:
    """The gem's name without its version, or APPLICATION, RUBY or UNKNOWN_GEM."""
    file = file.replace("\\", "/")
    if file == AGENT_FILE or _AGENT_SOURCE.search(file):
        return "heapgraph"
    if gem := _GEM.match(file) or _EXTENSION.search(file) or _PACKAGED.search(file):
        return gem[1]
    if _RUBY.search(file):
        return RUBY
    return UNKNOWN_GEM if _GRAMMAR_OR_LIBRARY.search(file) else APPLICATION


def version_of(file: str) -> str | None:
    """Of the file's gem, or the commit of a gem from Git."""
    file = file.replace("\\", "/")
    gem = _GEM.match(file) or _EXTENSION.search(file)
    return gem[2] if gem else None


def is_code_file(text: str) -> bool:
    """Whether a string reads like a file that Ruby compiles or loads."""
    return text.startswith("<internal:") or text.endswith(_CODE_SUFFIXES)


def is_agents(name: str) -> bool:
    """Whether a class name, or the start of a path, lies in the agent's namespace."""
    return bool(_AGENT_NAME.match(name))
