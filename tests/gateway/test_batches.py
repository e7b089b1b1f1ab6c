import asyncio

import pytest

from linewarden.gateway.batches import Batches
from support.waiting import until


class Server:
    """Doubles numbers. A batch with 0 in it hangs, and one with a negative number fails."""

    def __init__(self):
        self.batches, self.cancelled, self.thaw = [], [], asyncio.Event()

    async def run(self, numbers):
        self.batches.append(numbers)
        if min(numbers) < 0:
            raise OSError("refused")
        try:
            if 0 in numbers:
                await self.thaw.wait()
        except asyncio.CancelledError:
            self.cancelled.append(numbers)
            raise
        return [2 * number for number in numbers]


def test_calls_that_come_during_a_batch_share_the_next_unless_they_are_cancelled():
    async def check():
        server = Server()
        batches = Batches(server.run)
        first = asyncio.create_task(batches.submit(0))
        await until(lambda: server.batches)
        one, two, three = (asyncio.create_task(batches.submit(n)) for n in (1, 2, 3))
        await asyncio.sleep(0)
        first.cancel()
        two.cancel()
        await asyncio.wait([first, two])
        server.thaw.set()

        assert (await one, await three) == (2, 6)
        assert (server.batches, server.cancelled) == ([[0], [1, 3]], [])

    asyncio.run(check())


@pytest.mark.parametrize("patience_s", [None, 0.01])
def test_a_failure_reaches_every_call_of_its_batch_and_no_later_one(patience_s):
    async def check():
        batches = Batches(Server().run, patience_s)
        errors = await asyncio.gather(*map(batches.submit, (1, -1)), return_exceptions=True)

        assert list(map(type, errors)) == [OSError, OSError]
        assert await batches.submit(2) == 4

    asyncio.run(check())


def test_with_patience_a_batch_that_hangs_holds_up_no_other_and_ends_with_its_last_caller():
    async def check():
        server = Server()
        batches = Batches(server.run, patience_s=0.01)
        hung = [asyncio.create_task(batches.submit(number)) for number in (0, 1)]
        await until(lambda: server.batches)
        hung[0].cancel()
        assert await batches.submit(2) == 4
        assert not server.cancelled

        hung[1].cancel()
        await until(lambda: server.cancelled == [[0, 1]])

    asyncio.run(check())
