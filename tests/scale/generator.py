"""Hollow workers, each on a TLS connection: generator.py WORKER_FILE COUNT CPUS MEBIBYTES."""

import asyncio
import gc
import os
import resource
import sys
import time

import uvloop

from tests.scale.hollow_worker import HollowWorker, Tally
from tests.scale.questions import answer_questions
from xce.model.attempts import Ending
from xce.model.messages import Credentials
from xce.model.workers import HostFacts
from xce.net.settings import load_worker_settings
from xce.net.tls import client_context

FIRST_JOINS_PER_SECOND = 250  # Hosts boot at different times, which spreads their heartbeats.


class Generator:
    def __init__(self):
        self.workers, self.tally = [], Tally()

    async def boot(self, settings, count, facts):
        context = client_context(settings.ca)
        for number in range(count):
            credentials = Credentials(f"node{number}", settings.token, settings.cluster_id)
            self.workers.append(
                HollowWorker(credentials, facts, settings.controllers, context, self.tally)
            )
            await asyncio.sleep(1 / FIRST_JOINS_PER_SECOND)

    async def answer(self, question):
        match question:
            case "free a slot":
                return await self._free_a_slot()
            case "joined at":
                return [each.joined_at for each in self.workers]
            case {"joined since": moment}:
                return sum((each.joined_at or 0) > moment for each in self.workers)
        return {
            "running": sum(len(each.running) for each in self.workers),
            "started twice": self.tally.started_twice,
            "dials": self.tally.dials,
            "joins": self.tally.joins,
        }

    async def _free_a_slot(self):
        """The milliseconds from the oldest job's end until the next start arrives."""
        worker, began = self.workers[0], time.perf_counter()
        self.tally.has_started.clear()
        worker.end(next(iter(worker.running)), Ending.EXITED)
        await asyncio.wait_for(self.tally.has_started.wait(), 600)
        return 1000 * (time.perf_counter() - began)


def end_on_error(loop, context):
    # uvloop's TLS layer can write to a socket that has just closed. It then ends that connection.
    error = context.get("exception")
    if isinstance(error, OSError) or (
        "transport" in context and "the handler is closed" in str(error)
    ):
        return
    loop.default_exception_handler(context)
    os._exit(1)


async def main(config, count, cpus, mebibytes):
    asyncio.get_running_loop().set_exception_handler(end_on_error)
    generator, facts = Generator(), HostFacts(int(cpus), int(mebibytes) * 2**20, "linux-x86_64")
    await generator.boot(load_worker_settings(config), int(count), facts)
    await answer_questions(generator.answer)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    gc.disable()  # A collection would silence every worker at once.
    uvloop.run(main(*sys.argv[1:]))
