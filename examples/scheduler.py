"""An external scheduler that packs each job of one task onto the fullest host that has room.

Usage: python scheduler.py NAME, where a queue in cluster.toml has `scheduler = "NAME"`.
"""

import sys

from xce import Client

with Client() as cluster:
    session = cluster.register("scheduler", sys.argv[1])
    (queues,) = (each.queues for each in cluster.sessions() if session.startswith(f"{each.id}."))
    print("scheduling", *queues, flush=True)
    while True:
        cluster.poll(session, wait=0.2)  # The heartbeat.
        hosts = [worker for worker in cluster.workers() if worker.state == "ok"]
        free = {worker.name: worker.cpus - worker.cpus_used for worker in hosts}
        plan, reasons = {}, {}
        for job in (job for queue in queues for job in cluster.jobs(state="pending", queue=queue)):
            if roomy := [name for name in free if free[name] >= job.cpus]:
                plan[job.id] = host = min(roomy, key=free.__getitem__)
                free[host] -= job.cpus
            else:
                reasons[job.id] = "no host has its CPUs free"
        # The cluster checks each dispatch, and says what is wrong with those that it refuses.
        reasons |= cluster.dispatch(session, plan)
        cluster.set_pending_reasons(session, reasons)
