"""The cap on requests in flight, beside requests that hang."""

import asyncio

from watcher.transports import in_flight


async def test_requests_that_hang_step_aside_up_to_a_bound_and_all_places_come_back(monkeypatch):
    monkeypatch.setattr(in_flight, "STEPS_ASIDE_AFTER", 0)
    two = in_flight.InFlightCap(2)

    async def hang(port):
        async with two.admit(("http", "host", port)):
            await asyncio.Event().wait()

    async def admitted(ports):
        hanging = [asyncio.create_task(hang(port)) for port in ports]
        for _ in range(200):
            await asyncio.sleep(0)
        most = two.in_flight
        for each in hanging:
            each.cancel()
        await asyncio.wait(hanging)
        return most

    assert [await admitted(ports) for ports in (range(30), [80] * 30, range(30))] == [22, 1, 22]
    monkeypatch.setattr(in_flight, "STEPS_ASIDE_AFTER", 3600)
    assert await admitted(range(30)) == 2
