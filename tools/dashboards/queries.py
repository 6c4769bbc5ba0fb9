"""PromQL for the dashboards. Replicas serve the same series, so each is taken once."""

WATCHER = 'instance=~"$watcher"'
ROWS, LINES = 50, 10


def of(metric, *matchers):
    """A metric of the chosen watchers."""
    return f"watcher_{metric}{{{', '.join([WATCHER, *matchers])}}}"


def probes(metric, *matchers):
    """A metric of the chosen probes."""
    return of(metric, 'probe=~"$probe"', *matchers)


def once(series, by="probe"):
    return f"max by ({by}) ({series})"


def count(series, witness):
    """Zero only while `witness` shows that there was something to count."""
    return f"count({series}) or 0 * group({witness})"


def grown(counter, by="probe"):
    """Its growth in the dashboard's period.

    The counters survive restarts, so two readings do. `increase` would read every sample,
    give fractions, and miss the first count of a series that does not start from zero.
    """
    now = once(counter, f"instance, {by}")
    then = once(f"last_over_time({counter}[1h] offset $__range)", f"instance, {by}")
    return once(f"{now} - {then} >= 0 or {now}", by)


def step(counter, by="probe"):
    """Its growth around each point of a graph."""
    return once(f"increase({counter}[$__rate_interval])", by)


def share(part, whole):
    return f"{part} / ({whole} > 0)"


def quantile(level, buckets):
    """Nothing, in place of NaN, where nothing was observed."""
    return f"histogram_quantile({level}, {buckets}) >= 0"


def top(series):
    return f"topk({ROWS}, {series})"


def leading(series, counter, by="probe"):
    """The lines whose counter grew most. A plain `topk` would choose again at every point."""
    ranking = once(f"increase({counter}[$__range] @ end())", by)
    return f"({series}) and on ({by}) topk({LINES}, {ranking})"
