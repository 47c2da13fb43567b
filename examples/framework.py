"""A framework that runs a command COUNT times, each on one CPU of whatever it is offered.

Usage: python framework.py COUNT PROGRAM [ARGUMENT...]
"""

import itertools
import sys

from xce import Client, Refused, Status

if len(sys.argv) < 3 or not sys.argv[1].isdecimal():
    sys.exit(__doc__)
count, command = int(sys.argv[1]), sys.argv[2:]
names = (f"task-{number}" for number in itertools.count(1))
running: set[str] = set()
done: set[str] = set()

with Client() as cluster:
    session = cluster.register("framework", "repeat", failover_timeout="1m")
    for notice in cluster.notices(session):
        if notice.kind == "offer" and notice.offer and notice.amounts:
            wanted = min(int(notice.amounts.cpus), count - len(running) - len(done))
            steps = [{"launch": next(names), "command": command} for _ in range(wanted)]
            try:
                results = cluster.accept_offers(session, notice.offer, steps, filter="5s")
            except Refused as error:
                if error.status is not Status.CONFLICT:  # That one means it was rescinded.
                    raise
            else:
                running |= {result.job_id for result in results if result.job_id}
        elif notice.kind == "status" and notice.job_id in running:
            print(notice.name, notice.state, flush=True)
            if notice.state in ("succeeded", "failed", "cancelled", "lost"):
                running.remove(notice.job_id)
                if notice.state != "lost":
                    done.add(notice.job_id)
                if len(done) == count:
                    break
                cluster.revive_offers(session)
    cluster.unregister(session)
