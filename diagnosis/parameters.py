"""Every constant of the verdict, with its reason. Tests have a case on either side of those that decide most."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    # Growth is steady if its latest gain is at least this share of the gain before. Random traffic
    # moves a leak's gain by about a tenth. A memo over a finite set of keys gains less each time.
    steady_pace: float = 0.85

    # A holder has turnover if it keeps less than this share of what it takes in. A cache that is pruned in
    # steps keeps about a tenth between two dumps by chance; a queue that falls behind keeps far more.
    kept_share: float = 0.2

    # This many new objects show a trend, however small they are. A warm application has hundreds of
    # tables that each gain a few, and by chance some of those look steady.
    many_objects: int = 20

    # Fewer objects count too, if they add this share of the heap in use.
    heap_share: float = 0.001

    # A single steady holder that adds only this part of `heap_share` is no proof, but is not cleared either.
    faint_share: float = 0.2

    # Growth in every interval of this many dumps outweighs turnover and warm-up. A size that only
    # wanders is in rising order once in 720 such series.
    long_series: int = 6

    # Intervals count as alike unless the longer lasts this many times as long as the shorter.
    uneven_factor: float = 1.5

    # To be called healthy, a process must have allocated this share of the objects that it holds. For a Rails
    # application that is a handful of requests, and more than its heartbeats and timers make in minutes.
    min_work_share: float = 0.25

    # A side effect may be this many times as large as its cause: a method's name outweighs its entry.
    side_effect_factor: float = 5.0

    # An idle process allocates up to this many objects a second for its timers, and as many for each reading.
    idle_objects: int = 50

    # A hunt adds up to this many objects to the VM's own tables: some dozens of symbols, and call caches.
    agent_objects: int = 200

    # --- Sizes that were read in the running process ---

    # From this many readings on, a series is judged by its quarters rather than by its last intervals.
    min_readings: int = 20

    # The readings must span this many times the work between the first three dumps. Whatever made the
    # holder grow then has had its turn again. To overrule dumps that saw no leak, it takes twice as much.
    work_factor: float = 1.5

    # A pace means little until the holder has gained this many entries: a handful arrive unevenly by chance.
    min_gain: int = 30

    # Growth has faded if the second half adds at most this part of what the first did, and `faded_share` of
    # the size. If it goes on fading like that, all that is still to come is half as much again.
    fading_pace: float = 1 / 3
    faded_share: float = 0.01

    # A stretch of this share of the readings' work without growth is a pause, or at the end a plateau.
    pause_share: float = 0.125

    # Growth that has come back this often between pauses is periodic, as from a scheduled job.
    min_bursts: int = 3

    # Steady growth that stops abruptly has ended only after a rest this many times as long as the growth.
    rest_factor: float = 3.0

    # A holder whose entries all leave is a backlog once it has grown this many times over. Traffic, which a
    # sliding window follows, seldom triples within a hunt.
    backlog_factor: float = 3.0

    # --- The ledger ---

    # Growth counts from this much, or this share of RSS if that is more. Requests in flight, buffers and the
    # caches of database clients move a healthy server's native memory by some hundred KB from dump to dump.
    ledger_noise_bytes: int = 1_000_000
    ledger_noise_share: float = 0.005

    # Malloc hands memory out in lumps, so its pace varies more than a count of objects does.
    ledger_steady_pace: float = 0.6

    # A line that is no leak is reported from this many times the noise, and this share of the largest line.
    notable_factor: int = 3
    minor_share: float = 0.1

    # Ruby's objects and compiled code bring malloc memory that they do not report: chunk headers, the VM's
    # tables, the JIT's bookkeeping. Native growth of up to this many bytes for each of theirs is put down to them.
    native_bytes_per_ruby_byte: float = 1.0

    # A burst leaves the collector's mark stack and page records behind: about 10 bytes for each slot of 40.
    native_bytes_per_empty_byte: float = 0.25

    # From Ruby 3.3 a thread's VM stack comes from malloc: 1 MiB by default, and the thread's own records.
    native_bytes_per_thread: int = 1_200_000

    # A line of a native profile leaks if this many of its sampled blocks stay. Lines that warm up keep one or two each.
    min_native_samples: int = 6

    # Each half of the time must have added this share of them. Warm-up adds only early, and garbage is only recent.
    native_half_share: float = 1 / 6

    # A line that has added nothing for this share of the time may have stopped. Traffic has shorter lulls.
    native_pause_share: float = 0.25

    # A line that has not grown is a finding if it is avoidable and takes this share of RSS, and this much.
    large_share: float = 1 / 3
    large_bytes: int = 20_000_000

    # Work is blamed for a peak if it touched this many times as much new memory as any other. Busy threads
    # beside an export touch up to a quarter as much.
    peak_lead: float = 2.0

    # A rise is one line's if that made this share. A heap that is sized to its first traffic grows on all lines.
    peak_line_share: float = 1 / 3

    # Ruby's objects make a peak if they report this share of it. Malloc's overhead and spare slots take up to half.
    ruby_share_of_peak: float = 0.3

    # Without a dump, a peak was alive if this many more objects survived a collection, and this share more.
    peak_survivors: int = 5000
    peak_survivor_share: float = 0.05

    # Ruby collects fully after this much from malloc (RUBY_GC_OLDMALLOC_LIMIT_MAX), so more was not all garbage.
    max_garbage_bytes: int = 128 << 20

    # A rise is a leak's if that gains this share of it in the same time.
    # At the day's top, traffic is several times its mean.
    leak_share_of_rise: float = 0.25

    # A peak gets a headline if it adds this share to the RSS before it.
    large_peak_share: float = 0.5

    # --- Recordings ---

    # A process writes a reading in every pace. Where its machine can be asked, so many missed paces confirm its end.
    # Elsewhere it takes a silence of so many, and at least as long as two hosts' clocks may differ.
    missed_paces: float = 2.0
    silent_paces: float = 6.0
    skew_seconds: float = 60.0

    # In a copy, the first time line may be older than the last by this many such silences.
    copying_factor: float = 10.0

    # Memory was short if this share of the limit was in use at the last reading, which may be a pace old.
    near_limit_share: float = 0.85

    # Many processes live that near to their limit, but hardly any at this share.
    at_limit_share: float = 0.97

    # RSS settles during this share of a process's work, and a dump within the second share is as good as its first.
    recorded_warm_up_share: float = 1 / 3
    early_dump_share: float = 0.15

    # Workers under the same traffic differ in RSS by up to this share. The agent dumps any that gains more.
    sibling_share: float = 0.15

    def ledger_noise(self, rss_bytes: int) -> int:
        return max(self.ledger_noise_bytes, round(self.ledger_noise_share * rss_bytes))

    def heap_noise(self, used_bytes: int) -> float:
        """By how much a heap as a whole may move without meaning: many changes that are each too slight."""
        return self.many_objects * self.heap_share * used_bytes


DEFAULTS = Parameters()


def is_most(part: float, whole: float) -> bool:
    """Whether `part` is the majority of `whole`."""
    return 2 * part > whole
