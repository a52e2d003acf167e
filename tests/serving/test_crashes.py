"""A server that is killed in the middle of writes loses none that it acknowledged, and a watch can go on."""

import contextlib
import http.client
import itertools
import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

from registries import MERGE, Registry, resource
from served import publish

KILLS = int(os.environ.get("TFUSE_TEST_KILLS", "20"))
CUT_OFF = (OSError, http.client.HTTPException, json.JSONDecodeError)


def version_of(model):
    return int(model["metadata"]["resourceVersion"])


def write(server, prefix, acknowledged, deleted):
    """Creates, changes and deletes models until the server is gone."""
    with contextlib.suppress(*CUT_OFF):
        for name in (f"{prefix}-{number}" for number in itertools.count()):
            created = server.admin("POST", "", resource(name))
            acknowledged.append(created)
            acknowledged.append(server.admin("PATCH", f"/{name}", {"metadata": {"labels": {"a": "b"}}}, MERGE))
            if not name.endswith("-0"):
                assert server.admin("DELETE", f"/{name}")[0] == 200
                deleted.append(name)


def follow(server, events, until=None):
    """Adds the events after the last that was seen."""
    last = version_of(events[-1]["object"]) if events else 1
    with contextlib.suppress(*CUT_OFF):
        for event in server.watch(f"resourceVersion={last}") if last != until else ():
            events.append(event)
            if version_of(event["object"]) == until:
                return


def test_killing_loses_no_write_and_no_event(tmp_path, scale):
    publish(scale(1), tmp_path / "root/m", 1)
    acknowledged, deleted, events, delays = [], [], [], random.Random(0)
    for round_number in range(KILLS):
        with Registry(tmp_path) as server, ThreadPoolExecutor() as pool:
            count = len(acknowledged)
            jobs = [pool.submit(write, server, f"{side}{round_number}", acknowledged, deleted) for side in "ab"]
            jobs.append(pool.submit(follow, server, events))
            while len(acknowledged) == count:
                time.sleep(0.001)
            time.sleep(delays.uniform(0, 0.08))
            server.process.kill()
            for job in jobs:
                job.result()

    with Registry(tmp_path) as server:
        listed = server.admin("GET")[1]
        follow(server, events, until=version_of(listed))
    assert [version_of(event["object"]) for event in events] == list(range(2, version_of(listed) + 1))
    for status, model in acknowledged:
        assert status in (200, 201)
        assert events[version_of(model) - 2]["object"] == model
    latest = {event["object"]["metadata"]["name"]: event for event in events}
    assert all(latest[name]["type"] == "DELETED" for name in deleted)
    assert listed["items"] == [event["object"] for _, event in sorted(latest.items()) if event["type"] != "DELETED"]
    print(f"{KILLS} kills, {len(acknowledged) + len(deleted)} acknowledged writes, {len(events)} events")
