"""A site whose faults change: one page fails in 3 requests of 50, and one is slow and then down."""

import time

from tests.support.servers import Answer


class Unsteady:
    """A script for a server."""

    def __init__(self):
        self.flaky = self.slow = self.down = False
        self.requests = 0
        """For /flaky, while it is."""

    def __call__(self, seen):
        if seen.path == "/flaky":
            self.requests += self.flaky
            return Answer(500 if self.flaky and self.requests % 50 in (7, 23, 30) else 200)
        if self.down:
            return Answer(500)
        time.sleep(1.5 if self.slow else 0)
        return Answer()

    @staticmethod
    def probes(url):
        slow = {"name": "slow", "url": f"{url}/slow", "every": "2s", "expect": {"within": "1s"}}
        flaky = {"name": "flaky", "url": f"{url}/flaky", "every": "200ms"}
        return [each | {"kind": "http", "timeout": "5s"} for each in (flaky, slow)]
