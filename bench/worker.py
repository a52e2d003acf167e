"""Runs one setup of one engine on one model, answering requests in lines of JSON."""

import itertools
import json
import math
import os
import re
import statistics
import sys
import time
from pathlib import Path
from typing import Any


def main(folder: str, engine: str, setup_name: str, threads: int) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever an engine prints must not mix with the replies
    # Before any library sizes a thread pool: no engine can use more cores than it was given.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])

    import telemetry
    from cache import Entry
    from check import worst_error
    from engines import ENGINES, Job

    def reply(**fields: Any) -> None:
        print(json.dumps(fields), file=replies)

    telemetry.switch_off()
    entry, setup = Entry(Path(folder)), ENGINES[engine][setup_name]
    examples = entry.examples()
    inputs, expected = [x for x, _ in examples], [y for _, y in examples]
    rotation = itertools.cycle(inputs)

    def latencies(seconds: float, least: int) -> list[float]:
        times: list[float] = []
        end, clock = time.perf_counter() + seconds, time.perf_counter
        while len(times) < least or clock() < end:
            x = next(rotation)
            start = clock()
            run(x)
            times.append(clock() - start)
        return times

    try:
        run = setup.load(Job(setup.model(entry), threads, inputs[0], sorted(expected[0])))
        run(inputs[0])
        reply(answered_at=time.monotonic(), peak_rss=peak_rss())
        for request in map(json.loads, sys.stdin):
            if request["do"] == "check":
                reply(error=worst_error([run(x) for x in inputs], expected))
            else:
                latencies(request["seconds"] * 0.2, 1)  # refills the caches and wakes the threads
                times = latencies(request["seconds"] * 0.8, 3)
                reply(median=statistics.median(times), fastest=min(times))
    except Exception as error:
        word = "absent" if isinstance(error, ModuleNotFoundError) else "run"
        reply(failure=word, detail=" ".join(f"{type(error).__name__}: {error}".split())[:300])


def peak_rss() -> float:
    """In bytes. Unlike getrusage, this does not count the parent's memory."""
    found = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 if found else math.nan


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]))
