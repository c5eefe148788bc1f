"""A link to a peer that has stalled."""

import os
import queue

from sideline.processes.link import Link
from sideline.processes.link_pb2 import Envelope


def test_a_stalled_peer_gets_the_latest_news_and_the_count_of_the_notes_that_did_not_fit():
    (near_in, far_out), (far_in, near_out) = os.pipe(), os.pipe()
    near = Link(os.fdopen(near_in, "rb"), os.fdopen(near_out, "wb"))
    far = Link(os.fdopen(far_in, "rb"), os.fdopen(far_out, "wb"))
    near.capacity = 1 << 19
    near.send(Envelope(failure="x" * (1 << 20)))  # more than a pipe holds
    for number in range(1, 101):
        for policy in "ab":
            near.send(Envelope(publication={"policy": policy, "version": number}))
        near.send(Envelope(matchup={"policy": "a", "learning_team": number}))
        near.send(Envelope(allowance={"policy": "a", "until": number}))
        near.send(Envelope(status={"restarts": number}))
        for expendable in ({"note": {"text": "hello"}}, {"metrics": "{}"}, {"report": {"stage": "on"}}):
            near.send(Envelope(**expendable))
    assert near.is_full

    heard = queue.SimpleQueue()
    far.listen(heard.put, lambda: None)
    _, a, b, matchup, allowance, status, note = (heard.get(timeout=60) for _ in range(7))
    assert a.publication.version == b.publication.version == matchup.matchup.learning_team == 100
    assert allowance.allowance.until == status.status.restarts == 100
    assert note.note.text.startswith("Dropped 300 notes and metrics")
    near.listen(heard.put, lambda: None)
    near.close()
