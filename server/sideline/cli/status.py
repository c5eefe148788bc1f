"""`sideline status`."""

import json

from sideline.cli.flags import AsJson
from sideline.cli.tables import bottleneck_in_words, games_table, plain_console, policies_table, rows_table
from sideline.findings.report import Finding
from sideline_client.cli.app import Flags, flag_groups
from sideline_client.cli.play import AccessFlags, ServerAddress
from sideline_client.transport.channel import DEFAULT_ADDRESS, fetch_status


@flag_groups(access=AccessFlags)
def status(
    access: Flags,
    server: ServerAddress = DEFAULT_ADDRESS,
    as_json: AsJson = False,
) -> None:
    """Show a server's policies, games and counters."""
    report = fetch_status(server, AccessFlags(**access).credentials())
    if as_json:
        print(json.dumps(report, indent=2))
        return
    console = plain_console()
    console.print(f"Run: {report['run']}")
    if report["restarts"]:
        console.print(f"Processes that died and were replaced: {report['restarts']}")
    if report["waiting_for"]:
        console.print(f"Waiting for {report['waiting_for']}.")
    if report["policies"]:
        console.print("", policies_table(report["policies"]), "", rows_table(report["policies"]))
    if report["games"]:
        console.print("", games_table(report["games"]))
    if sentences := [bottleneck_in_words(policy) for policy in report["policies"] if policy["bottleneck"]]:
        console.print("", *sentences, sep="\n", soft_wrap=True)
    for finding in report["findings"]:
        console.print(f"\n{Finding(**finding)}", soft_wrap=True)
