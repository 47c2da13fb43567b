"""Reserve one CPU for each of three workers of a query, all or none, and run them there.

Usage: python gang.py PROGRAM [ARGUMENT...]
"""

import os
import sys

from xce import Client

if len(sys.argv) < 2:
    sys.exit(__doc__)

with Client() as cluster:
    session = cluster.register("holder", f"query-{os.getpid()}", failover_timeout="30s")
    reservation = cluster.reserve({"name": "part", "count": 3, "cpus": 1}, session=session)
    jobs, seen = [], 0
    while not jobs or not all(cluster.show(job).finished for job in jobs):
        for notice in cluster.poll(session, acknowledge=seen, wait=0.2):
            seen = notice.number
            print(notice.name, notice.kind, notice.host or notice.reason, flush=True)
            if notice.kind == "allocated":
                # The key makes it harmless to be told twice, as when a host comes back.
                key = f"{reservation}/{notice.name}"
                jobs.append(cluster.submit(sys.argv[1:], reservation=reservation, key=key))
            elif notice.kind != "unreachable":
                cluster.unregister(session)
                sys.exit(f"The query has lost {notice.name}.")
    cluster.release_reservation(reservation, session=session)
    cluster.unregister(session)
    sys.exit(any(cluster.show(job).state != "succeeded" for job in jobs))
