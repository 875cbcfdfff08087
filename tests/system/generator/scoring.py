"""Judges a report by a generated program's records."""

import re

from harness.summary import outcome_of, worst

# These describe threads that wait for others, and claim no fault.
HARMLESS = {"contention", "straggler", "oversubscription"}
OPENMP_WAITS = {"barrier", "taskwait", "taskgroup", "lock", "nest_lock", "critical"}
OPENMP_WAITS |= {"dependence", "ordered", "loop_buffer"}


def wait_of(thread):
    return thread["waits_for"] or thread.get("other_wait") or {}


def wait_outcome(thread, record, report):
    if record["waits"] == "nothing":
        return "wrong" if (thread["waits_for"] or {}).get("blocked") else "right"
    wait = wait_of(thread)
    # "futex" is true of every such wait, and says that its kind is not known.
    if not wait or wait["kind"] == "futex":
        is_called_working = (thread["state"], thread["state_certainty"]) == ("working", "exact")
        return "wrong" if is_called_working and record["waits"] in OPENMP_WAITS else "unknown"
    # A doacross wait is a spin. Where the runtime has no names, that is all that can be seen.
    if (record["waits"], wait["kind"]) == ("ordered", "spin") and report["problems"]:
        return "unknown"
    if "name" in record and wait["name"] not in (None, record["name"]):
        return "wrong"
    return outcome_of(wait["kind"], record["waits"])


def score_threads(records, report):
    last_words = {record["lwp"]: record for record in records if "waits" in record}
    holders = {record["holds"]: record["lwp"] for record in records if "holds" in record}
    threads = {thread["lwp"]: thread for thread in report["threads"]}
    facts = {}
    for lwp, record in last_words.items():
        if record["waits"] != "unscored":
            facts["wait", record["role"]] = wait_outcome(threads[lwp], record, report)
        if "name" in record:
            owner = wait_of(threads[lwp]).get("owner")
            facts["owner", record["role"]] = outcome_of(owner, holders[record["name"]])
    return facts


def finding_outcome(plot, records, finding):
    """None for a finding that is true, but is not the one that was planted."""
    is_less_precise = finding["kind"] == "stall" and plot.finding in ("deadlock", "short_team")
    if finding["kind"] in HARMLESS or is_less_precise:
        return None
    if finding["kind"] != plot.finding:
        return "wrong"
    named = set(finding["threads"])
    causes = {record["lwp"] for record in records if "causes" in record}
    # A stall singles out no one: it also names those who wait behind its cause.
    if named == causes or (plot.finding == "stall" and named > causes):
        return "right"
    # With no owner known, those who merely wait for a lock of the cycle look like its members.
    waiters = {record["lwp"] for record in records if "name" in record}
    is_vague = finding["certainty"] != "exact" and named & causes and named <= causes | waiters
    return "unknown" if is_vague else "wrong"


def named_by(finding, report):
    """A finding lists only its causes, and names the threads that wait in its message."""
    lists = re.findall(r"threads? (\d[\d, and-]*) (?:is|are) waiting", finding["message"])
    numbers = {int(number) for text in lists for number in re.findall(r"\d+", text)}
    waiting = {thread["lwp"] for thread in report["threads"] if thread["number"] in numbers}
    return waiting | set(finding["threads"])


def is_declared_unexplained(records, report):
    """The report admits to a gap, or names a thread that waits for a lock of the cycle."""
    waiters = {record["lwp"] for record in records if "name" in record}
    has_gap = report["problems"] or any(each.get("unexplained") for each in report["threads"])
    return bool(has_gap) or any(
        finding["kind"] in ("contention", "stall") and waiters & named_by(finding, report)
        for finding in report["findings"]
    )


def is_named_a_straggler(records, report):
    causes = {record["lwp"] for record in records if "causes" in record}
    return any(
        finding["kind"] == "straggler" and causes & set(finding["threads"])
        for finding in report["findings"]
    )


def score_findings(plot, records, report):
    outcomes = [finding_outcome(plot, records, finding) for finding in report["findings"]]
    if any(outcomes):
        return worst(*filter(None, outcomes))
    if not plot.finding:
        return "right"
    # That is true and points at the cause, but does not say that nothing else goes on.
    if plot.finding == "stall" and is_named_a_straggler(records, report):
        return "unknown"
    return "unknown" if is_declared_unexplained(records, report) else "wrong"


def score(plot, records, report):
    """The facts, as harness.summary.count takes them. To miss a plot in silence is wrong."""
    facts = {} if plot.keeps_moving else score_threads(records, report)
    return {**facts, ("finding", plot.name): score_findings(plot, records, report)}
