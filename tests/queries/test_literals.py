"""Text that is written into Cypher comes back from the server as the same text."""

from itertools import product

from heapgraph.queries.parameters import inline, literal

PIECES = [
    '"',
    "'",
    "`",
    "\\",
    "u",
    "u0022",
    "u005C",
    "\n",
    "\r",
    "\x00",
    "\x1b",
    "\x9b",
    "\u2028",
    "//",
    "$x",
    ";",
    "🦀",
]
ATTACKS = [
    '" RETURN 1 //',
    "\\u0022 + 1 + \\u0022",
    "\\\\u0022",
    "\\uuu0022",
    "\\U00000022",
    "*/ /*",
    "\U000e0001",
    "",
]


def test_hostile_text_stays_text(server):
    texts = [*ATTACKS, *("".join(pieces) for pieces in product(PIECES, repeat=3))]
    assert server.cypher(f"RETURN {literal(texts)} AS texts") == [{"texts": texts}]


def test_a_literal_cannot_steer_a_terminal():
    assert literal("".join(PIECES) + "\u202e").isprintable()


def test_other_values_keep_their_types(server):
    values = [None, True, 7, 0.25, 1e30, float("inf"), []]
    assert server.cypher(f"RETURN {literal(values)} AS values") == [{"values": values}]


def test_a_dollar_in_a_string_a_comment_or_a_value_is_left_alone():
    text = "RETURN $a, '$a', `$a`, $ab // $a"
    assert inline(text, {"a": "$ab", "ab": 1}) == "RETURN \"$ab\", '$a', `$a`, 1 // $a"
