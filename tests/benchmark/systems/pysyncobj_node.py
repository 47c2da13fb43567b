"""One PySyncObj node, which answers a line with a line: SERVER DIRECTORY SETTINGS."""

import asyncio
import json
import sys

import uvloop
from pysyncobj import SyncObj, SyncObjConf
from pysyncobj.batteries import ReplDict

from tests.benchmark.systems.base import SERVERS, VALUE
from tests.benchmark.systems.pysyncobj import FIRST_PORT

TUNING = {"autoTickPeriod": 0.001, "appendEntriesPeriod": 0.002}


async def serve(server, directory, settings):
    addresses = [f"127.0.0.1:{FIRST_PORT + 10 + each}" for each in SERVERS]
    configuration = SyncObjConf(
        journalFile=f"{directory}/journal-{server}",
        fullDumpFile=f"{directory}/dump-{server}",
        connectionRetryTime=0.1,  # Only shortens the wait for a node that starts.
        **(TUNING if settings == "tuned" else {}),
    )
    values, loop = ReplDict(), asyncio.get_running_loop()
    others = [address for address in addresses if address != addresses[server]]
    node = SyncObj(addresses[server], others, configuration, consumers=[values])

    async def converse(reader, writer):
        def answer(value):
            if not writer.is_closing():
                writer.write(json.dumps(value).encode() + b"\n")

        def acknowledge(_result, error):
            loop.call_soon_threadsafe(answer, error)

        while line := (await reader.readline()).decode().strip():
            if line == "leader":
                leader = node.getStatus()["leader"]
                answer(leader and addresses.index(leader.address))
            elif line == "keys":
                answer(list(values.keys()))
            else:
                values.set(line, VALUE, callback=acknowledge)
        writer.close()

    listener = await asyncio.start_server(converse, "127.0.0.1", FIRST_PORT + server)
    await listener.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1]), *sys.argv[2:]))
