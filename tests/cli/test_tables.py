from rich.console import Console

from sideline.cli.tables import policies_table
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.transport.channel import as_dict


def shown(**fields):
    console = Console(width=200)
    with console.capture() as capture:
        console.print(policies_table([as_dict(pb.PolicyStatus(policy="P", **fields))]))
    return capture.get().split()


def test_a_rating_and_dropped_steps_are_shown_where_there_are_any():
    assert not {"elo", "dropped"} & set(shown())
    assert {"elo", "1,234", "dropped", "56"} <= set(shown(elo=1234.2, rows={"dropped": 56}))
