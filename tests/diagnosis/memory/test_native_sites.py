"""Which line a native profile blames, and what it advises, on made-up samples."""

import json
from dataclasses import replace

import pytest

from heapgraph.api.hunt.loop import _is_plain
from heapgraph.cli.render.memory import native_words
from heapgraph.common import native_profile
from heapgraph.common.native_profile import SAMPLING_BYTES, NativeProfile, NativeSample, NativeStack
from heapgraph.diagnosis.memory.causes import ProcessMemory, assess
from heapgraph.diagnosis.memory.native_advice import advice_on
from heapgraph.diagnosis.verdict import judge
from support.evidence import array_evidence, memory_figures

TIMES = (100, 150, 200)
STACK = NativeStack("pixels", "pixels.so", "scale", 0x10, None, ["scale"], 0, 0, "gem", method="Pixels.scale")
POINTER = {"origin": "ffi", "gem": "fiddle", "method": "Fiddle::Pointer.malloc"}
IN_RUBY = {"gem": None, "origin": "ruby", "is_from_ruby": True, "method": "String#scrub"}


def line(number, times, lifetime=1000, **changes):
    """The stack of one line in each profile. Its samples are taken at `times`."""
    stacks = []
    for now in TIMES:
        live = [NativeSample(time, SAMPLING_BYTES) for time in times if now - lifetime <= time < now]
        figures = {"blocks": len(live), "bytes": len(live) * SAMPLING_BYTES, "samples": live}
        stacks.append(replace(STACK, ruby_frames=[f"app.rb:{number}:in call"], **figures, **changes))
    return stacks


def spread(count, start=100, end=200):
    return [start + (end - start) * (each + 0.5) / count for each in range(count)]


def diagnosis(*lines, native=(10, 12, 14), ruby=(5, 5, 5), profiles=None):
    profiles = profiles or [
        NativeProfile([each[at] for each in lines if each[at].bytes], now) for at, now in enumerate(TIMES)
    ]
    figures = [memory_figures(*each) for each in zip(native, ruby, strict=True)]
    return judge(replace(array_evidence([9] * 3), memory=ProcessMemory(figures, profiles=profiles)))


def blamed(found):
    return [(site.app_line, site.is_inferred) for site in found.memory.native_sites]


@pytest.mark.parametrize(
    "healthy",
    [
        pytest.param(line(2, spread(300, 0, 90)), id="made at boot"),
        pytest.param(line(2, spread(100, 100, 120) + spread(5, 150, 200)), id="warm-up"),
        pytest.param(line(2, spread(200, 195, 200), lifetime=5), id="in flight"),
        pytest.param(line(2, spread(300, 20, 200) + spread(30, 130, 200), lifetime=80), id="a full cache"),
    ],
)
def test_a_larger_healthy_caller_of_the_same_method_is_not_blamed(healthy):
    found = diagnosis(line(1, spread(60)), healthy)
    assert blamed(found) == [("app.rb:1", False)]
    assert (found.suspects[0].app_line, found.suspects[0].no_line) == ("app.rb:1", None)


def test_a_cache_that_filled_up_late_is_not_certain_but_a_periodic_job_is():
    job = line(1, [time for start in (105, 135, 165) for time in spread(30, start, start + 1)])
    assert blamed(diagnosis(job, line(2, spread(100, 100, 162)))) == [("app.rb:1", False)]


def test_many_lines_with_few_samples_each_give_the_method_but_no_line_as_fact():
    found = diagnosis(*(line(number, spread(4 if number == 7 else 2)) for number in range(30)))
    assert blamed(found) == [("app.rb:7", True)]
    assert (found.suspects[0].app_line, found.suspects[0].no_line) == (None, "few samples")
    assert "through Pixels.scale, probably called at app.rb:7" in native_words(found.memory.native_sites[0])


def test_a_hunt_goes_on_while_the_line_is_only_inferred():
    fast = (10, 20, 30)
    assert _is_plain(diagnosis(line(1, spread(300)), native=fast))
    assert not _is_plain(diagnosis(*(line(number, spread(4)) for number in range(75)), native=fast))


def test_rubys_own_allocations_count_only_beyond_what_its_objects_gained():
    leak = line(1, spread(60), **IN_RUBY)
    assert blamed(diagnosis(leak)) == [("app.rb:1", False)]
    assert blamed(diagnosis(leak, native=(10, 10, 10), ruby=(5, 7, 9))) == []
    assert blamed(diagnosis(leak, native=(10, 14, 18), ruby=(5, 7, 9))) == [("app.rb:1", True)]


def test_a_profile_settles_what_is_too_slight_for_the_ledger_alone():
    slight = (10, 10.7, 11.4)
    assert diagnosis(native=slight).verdict == "none"
    assert diagnosis(line(1, spread(22)), native=slight).verdict == "leak"
    assert diagnosis(line(1, spread(22)), native=(10, 10.1, 10.2)).verdict == "none"
    assert diagnosis(line(1, spread(8)), native=(10, 10.25, 10.5)).verdict == "none"


def test_a_profile_without_a_site_does_not_advise_taking_one():
    (suspect,) = diagnosis().suspects
    assert "--native" not in suspect.remedy.summary + suspect.next


@pytest.mark.parametrize(
    ("changes", "fix", "words"),
    [
        ({}, "upgrade gem", "upgrade the gem pixels"),
        ({"method": "Image.open", "release": "Image#close"}, "close", "Call Image#close"),
        ({"method": "Image#scale", "release": "Image#close"}, "upgrade gem", "upgrade the gem pixels"),
        (IN_RUBY, "upgrade ruby", "Ruby itself, in String#scrub"),
        ({"origin": "ruby", "gem": "ripper"}, "upgrade ruby", "Ruby's library ripper"),
        ({"origin": "application"}, "fix extension", "free what scale allocates"),
        (POINTER | {"ruby_frames": ["/app/labels.rb:13:in make"]}, "free", "RUBY_FREE"),
        (POINTER | {"ruby_frames": []}, "unknown", "If it is a gem"),
        (
            {"origin": "ffi", "gem": "ffi", "ruby_frames": ["/gems/vips-2.1.0/lib/vips.rb:3:in read"]},
            "upgrade gem",
            "The gem vips",
        ),
    ],
)
def test_advice_by_the_case(changes, fix, words):
    found, advice = advice_on(replace(STACK, **changes), makes_kept_objects=False)
    assert (found, words in advice) == (fix, True), advice


def test_an_object_that_is_left_open_explains_what_its_methods_keep():
    opened = line(1, spread(20), method="Statement#initialize", release="Statement#close")
    used = line(1, spread(40), method="Statement#step", release="Statement#close")
    assert (
        diagnosis(opened, used)
        .suspects[0]
        .remedy.summary.startswith("Call Statement#close on what Statement.new")
    )


def test_where_the_same_line_makes_leaking_objects_those_come_first():
    profiles = [NativeProfile([stack], now) for stack, now in zip(line(1, spread(60)), TIMES, strict=True)]
    figures = [memory_figures(native) for native in (10, 12, 14)]
    for place, fix in (("app.rb:1", "release objects"), ("app.rb:2", "upgrade gem")):
        (site,) = assess(ProcessMemory(figures, profiles=profiles, leaked_at={place})).report.native_sites
        assert site.fix == fix


def test_the_profilers_padding_is_no_native_growth():
    profiles = [NativeProfile([], now, padding_bytes=at * 2_000_000) for at, now in enumerate(TIMES)]
    assert diagnosis(profiles=profiles).verdict == "none"


def test_the_released_file_without_a_format_still_names_its_function(tmp_path):
    profiles = []
    for number in (1, 2, 3):
        stack = {"gem": "pixels", "library": "pixels.so", "function": None, "offset": 0xA7503, "line": None}
        stack |= {"frames": ["pixels.so+0xa7503"], "blocks": number, "bytes": number * 2_000_000}
        (tmp_path / f"{number}.json.native").write_text(json.dumps([stack]))
        profiles.append(native_profile.read_profile(tmp_path / f"{number}.json"))
    (site,) = diagnosis(profiles=profiles).memory.native_sites
    assert native_words(site) == "the function at 0xa7503 in pixels.so, for the gem pixels: about +4.0 MB"


def test_a_file_of_a_later_format_is_not_misread(tmp_path):
    for number in (native_profile.FORMAT, native_profile.FORMAT + 1):
        profile = NativeProfile(line(1, spread(3)), 200, number)
        (tmp_path / "1.json.native").write_bytes(native_profile.encode(profile))
        expected = profile if number == native_profile.FORMAT else None
        assert native_profile.read_profile(tmp_path / "1.json") == expected
