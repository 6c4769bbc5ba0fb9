"""What each dashboard shows. Links name a panel by its number, so never reuse one."""

from tools.dashboards.panels import EVIDENCE, PROBE_PAGE, board, graph, stat, table
from tools.dashboards.queries import (
    LINES,
    ROWS,
    WATCHER,
    count,
    grown,
    leading,
    of,
    once,
    probes,
    quantile,
    share,
    step,
    top,
)

INFO = probes("probe_info")
INCIDENT = "probe, severity, layer, reason"
READER = "probe, after, reader"
FAILED, DEGRADED = 'outcome="fail"', 'outcome="degraded"'
UP = f'up{{job="watcher", {WATCHER}}}'
PROMISES = of("promise_state")
UNCOVERED = of("promise_state", 'tolerance="never"', 'state!="covered"')


def watchers_down(number):
    """On every dashboard, since the other figures leave out a watcher that is down."""
    return stat(
        number, "Watchers down",
        "Watchers or replicas that give no metrics or cannot store. The other panels may lack "
        "their probes.",
        count(f"{UP} unless {of('store_healthy')} == 1", UP), page="/", bad="red",
    )  # fmt: skip


def uncovered(number):
    return stat(
        number, "Promises uncovered",
        "Things that must never happen, and could happen unseen. Whichever probes are chosen.",
        count(f"{once(UNCOVERED, 'promise')} == 1", UNCOVERED), page="/coverage", bad="orange",
    )  # fmt: skip


def leftovers(number):
    return stat(
        number, "Leftovers", "Test objects that may still be on a target.",
        f"sum({once(probes('leftovers'))})", page="/", bad="orange",
    )  # fmt: skip


def furthest_from_usual(number, width=12):
    return table(
        number, "Furthest above the usual", f"The {ROWS} series whose latest runs are the most "
        "times their usual value. Only what stays there is a drift.",
        top(once(probes("drift_ratio"), "probe, series")),
        value="Times the usual", page=PROBE_PAGE, width=width,
    )  # fmt: skip


# fmt: off
def on_call():
    success, incidents = probes("probe_success"), probes("incident_open")
    failing = f"min by (probe) ({success}) == 0"
    deadline = probes("probe_deadline_timestamp_seconds")
    late = f"{once(f'timestamp({deadline}) - {deadline}')} > 0"
    unjudged = f"{once(INFO)} unless {once(success)}"
    muted = f"{once(probes('probe_muted'))} == 1"
    expiry = probes("certificate_expiry_timestamp_seconds")
    lateness = f"rate({of('scheduler_lateness_seconds_bucket')}[$__rate_interval])"
    return board("on-call", "on call", "What is wrong now, and whether the watcher can see.", [
        watchers_down(1),
        stat(2, "Open incidents", "Muted ones too.",
             count(once(incidents, "probe, layer"), success), page="/incidents", bad="red"),
        stat(3, "Probes failing", "Their last verdict was a failure.",
             count(failing, success), page="/probes", bad="red"),
        stat(4, "Probes overdue", "Past their deadline, so their last verdict is out of date.",
             count(late, deadline), page="/probes", bad="red"),
        stat(5, "No verdict", "Probes that are paused, or have not been judged yet.",
             count(unjudged, INFO), page="/probes", bad="orange"),
        uncovered(6),
        table(7, "Open incidents", f"Up to {ROWS}. A row leads to its evidence.",
              top(once(incidents, INCIDENT)), value=None, page=EVIDENCE, width=24),
        graph(8, "Probes failing", "A gap is a time in which nothing was scraped.",
              {"failing": count(failing, success)}, page="/probes", bad="red"),
        graph(9, "Open incidents by layer", "The layer says where to look.",
              {"{{layer}}": f"count by (layer) ({once(incidents, 'probe, layer')})"},
              page="/incidents", bad="red"),
        table(10, "Overdue probes", f"The {ROWS} latest.",
              top(late), value="Overdue by", unit="s", page=PROBE_PAGE, width=8),
        table(11, "Muted probes", f"Up to {ROWS} probes whose faults page no one.",
              top(muted), value=None, page=PROBE_PAGE, width=8),
        table(12, "Certificates", f"The {ROWS} that end first.",
              f"bottomk({ROWS}, min by (probe, host) ({expiry}) - time())",
              value="Ends in", unit="s", page=PROBE_PAGE, width=8, up=True),
        table(13, "Slowest probes", f"The {ROWS} whose last run took longest, polling included.",
              top(once(probes("probe_duration_seconds"))),
              value="Last run", unit="s", page=PROBE_PAGE, width=8),
        graph(14, "Lateness of starts", "99th percentile. If it grows, the watcher needs more CPU.",
              {"{{instance}}": quantile(0.99, f"sum by (instance, le) ({lateness})")},
              unit="s", width=8, step="5m"),
        graph(15, "Notifications waiting", "Direct notifications that have not been delivered.",
              {"{{instance}}": once(of("notifications_pending"), "instance")}, width=8),
        table(16, "Intermittent faults", f"Up to {ROWS} open incidents that come and go.",
              top(once(probes("incident_intermittent_ratio"), "probe, layer")),
              value="Failing runs", unit="percentunit", page=EVIDENCE),
        furthest_from_usual(17),
    ], probes=of("probe_info"), since="6h")


def stale_reads():
    reads, stale = probes("reads_total"), probes("stale_reads_total")
    buckets = probes("stale_window_seconds_bucket")
    seconds, windows = probes("stale_window_seconds_sum"), probes("stale_window_seconds_count")
    incidents = probes("incident_open", 'layer="read_path"')
    judged = f"{probes('probe_success')} and on (probe) {reads}"
    every_window = f"sum by (le) ({grown(buckets, READER + ', le')})"
    by_reader = [f"sum by (reader) ({step(each, READER)})" for each in (seconds, windows)]
    return board("stale-reads", "stale reads", "How long reads lag behind writes.", [
        watchers_down(1),
        stat(2, "Stale now", "Open incidents in the read path.",
             count(once(incidents), judged), page="/incidents", bad="red"),
        stat(3, "Stale windows", "Times in this period that a reader lagged, allowed or not. "
             "No data if nothing was read.",
             f"sum({grown(windows, READER)}) and sum({grown(reads, READER)}) > 0",
             page="/review", bad="orange"),
        stat(4, "Median window", "Of the lower bounds, estimated from buckets.",
             quantile(0.5, every_window), unit="s", page="/review"),
        stat(5, "Longest windows", "95th percentile of the lower bounds, estimated from buckets.",
             quantile(0.95, every_window), unit="s", page="/review"),
        leftovers(6),
        graph(7, "Mean window", f"The {LINES} readers that lagged longest. A flat line points "
              "to a cache's lifetime.",
              {"{{probe}}: {{reader}} after {{after}}": leading(
                  share(step(seconds, READER), step(windows, READER)), seconds, READER)},
              unit="s", step="5m"),
        graph(8, "Share of reads that were stale", f"The {LINES} readers with most stale "
              "reads. A stale read is polled, so this is above the share of cycles.",
              {"{{probe}}: {{reader}} after {{after}}": leading(
                  share(step(stale, READER), step(reads, READER)), stale, READER)},
              unit="percentunit", step="5m"),
        table(9, "Stale now", f"Up to {ROWS}. A row leads to its evidence.",
              top(once(incidents, INCIDENT)), value=None, page=EVIDENCE),
        table(10, "Readers that lagged", f"The {ROWS} with the longest mean window in this period.",
              top(share(grown(seconds, READER), grown(windows, READER))),
              value="Mean window", unit="s", page=PROBE_PAGE),
        graph(11, "Windows by layer", f"The mean window of the {LINES} readers that lagged "
              "longest, over all chosen probes and writes. Name readers for what they read.",
              {"{{reader}}": leading(share(*by_reader), seconds, "reader")},
              unit="s", step="5m", width=24),
    ], probes=of("reads_total"), since="24h", refresh="5m")


def generation():
    requests, retries = probes("generation_requests_total"), probes("generation_retries_total")
    repairs, tokens = probes("generation_repairs_total"), probes("generation_tokens_total")
    theirs = f"and on (probe) {requests}"
    incidents = f"{once(probes('incident_open'), INCIDENT)} {theirs}"
    runs = f"sum({grown(probes('runs_total'), 'probe, outcome')} {theirs})"

    def outcome(matcher):
        return share(f"sum({grown(probes('runs_total', matcher))} {theirs})", runs)

    def slowest(metric):
        line = quantile(0.95, step(probes(f"{metric}_bucket"), "probe, le"))
        return {"{{probe}}": leading(line, probes(f"{metric}_sum"))}

    return board("generation", "generation", "Canary prompts to model APIs and chat pages.", [
        watchers_down(1),
        stat(2, "Open incidents", "Of the probes that send prompts.",
             count(once(incidents, "probe, layer"), f"{probes('probe_success')} {theirs}"),
             page="/incidents", bad="red"),
        stat(3, "Runs that failed", "In this period.",
             outcome(FAILED), unit="percentunit", page="/review", bad="red"),
        stat(4, "Runs degraded", "Right only after a repair or a retry.",
             outcome(DEGRADED), unit="percentunit", page="/review", bad="orange"),
        stat(5, "Prompts sent", "In this period, retries and samples included.",
             f"sum({grown(requests)})", unit="short", page="/review"),
        stat(6, "Tokens", "Input and output in this period, as the providers report them.",
             f"sum({grown(tokens, 'probe, direction')})", unit="short", page="/review"),
        table(7, "Open incidents", f"Up to {ROWS}. A row leads to its evidence.",
              top(incidents), value=None, page=EVIDENCE),
        table(8, "Why runs failed", f"The {ROWS} commonest in this period.",
              top(f"{grown(probes('failures_total'), 'probe, layer, reason')} > 0 {theirs}"),
              value="Runs", page=EVIDENCE),
        graph(9, "Time to a whole answer", f"95th percentile, for the {LINES} that waited most.",
              slowest("generation_duration_seconds"), unit="s", step="1h"),
        graph(10, "Time to the first token", f"95th percentile, for the {LINES} streams that "
              "waited most.", slowest("generation_first_token_seconds"), unit="s", step="1h"),
        table(11, "Repairs", f"The {ROWS} commonest in this period, of those that are allowed.",
              top(grown(repairs, "probe, repair")), value="Repairs", page=PROBE_PAGE, width=8),
        graph(12, "Share of prompts that were retries", f"The {LINES} probes with most retries.",
              {"{{probe}}": leading(share(step(retries), step(requests)), retries)},
              unit="percentunit", width=8, step="1h"),
        table(13, "Tokens by probe", f"The {ROWS} largest counts in this period.",
              top(grown(tokens, "probe, direction")),
              value="Tokens", unit="short", page=PROBE_PAGE, width=8),
    ], probes=of("generation_requests_total"), since="2d", refresh="15m")


def weekly_review():
    runs = grown(probes("runs_total"), "probe, outcome")
    failed = grown(probes("runs_total", FAILED))
    degraded = grown(probes("runs_total", DEGRADED))
    each = f"sum by (probe) ({runs})"
    missed = grown(probes("missed_runs_total"), "probe, cause")
    failures = grown(probes("failures_total"), "probe, layer, reason")
    unseen, faults = (grown(of(f"detection_latency_seconds_{x}"), "kind") for x in ("sum", "count"))
    blind = grown(probes("missed_runs_total", 'cause!="job"'), "probe, cause")
    return board("weekly-review", "weekly review", "The week in counts. The watcher's own review "
                 "has the incidents, the objectives and the previous week.", [
        watchers_down(1),
        uncovered(2),
        stat(3, "Runs that failed", "Of the scheduled and triggered runs in this period.",
             share(f"sum({failed})", f"sum({runs})"), unit="percentunit", page="/review"),
        stat(4, "Unclassified failures", "Failures in no known layer. Each needs a classify rule. "
             "No data if nothing ran.",
             f"sum({grown(probes('unclassified_failures_total'))}) and sum({runs}) > 0",
             page="/review", bad="orange"),
        stat(5, "Slots not watched", "Missed through the watcher's own downtime, overlap or load.",
             f"sum({blind}) or 0 * group({INFO})", page="/review", bad="orange"),
        leftovers(6),
        table(7, "Promises", "The present state of each, whichever probes are chosen.",
              f"{once(PROMISES, 'promise, tolerance, state')} == 1", value=None, page="/coverage"),
        table(8, "How long faults lived unseen", "The mean upper bound, by the kind of probe that "
              "found them, or person. Whichever probes are chosen.",
              share(unseen, faults), value="At most", unit="s", page="/incidents"),
        table(9, "Probes that failed most", f"The {ROWS} with the largest share of failed runs.",
              top(f"{share(failed, each)} > 0"),
              value="Failed", unit="percentunit", page=PROBE_PAGE),
        table(10, "Why runs failed", "One run can fail for several reasons.",
              top(f"sum by (layer, reason) ({failures}) > 0"), value="Runs", page="/incidents"),
        table(11, "Missed slots", f"The {ROWS} largest counts. Only the cause job is the job's.",
              top(f"{missed} > 0"), value="Slots", page=PROBE_PAGE),
        table(12, "Probes most often degraded", f"The {ROWS} with the largest share of runs that "
              "were right only after a repair, a retry or a wait.",
              top(f"{share(degraded, each)} > 0"),
              value="Degraded", unit="percentunit", page=PROBE_PAGE),
        graph(13, "Open incidents by layer", "Probes that had one at some time in each step.",
              {"{{layer}}": "count by (layer) ({})".format(once(
                  f"max_over_time({probes('incident_open')}[$__interval])", "probe, layer"))},
              step="1m", page="/incidents", bad="red"),
        furthest_from_usual(14),
    ], probes=of("probe_info"), since="7d", refresh="")
# fmt: on


BOARDS = (on_call, stale_reads, generation, weekly_review)
