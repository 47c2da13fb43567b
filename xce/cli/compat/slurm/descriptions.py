"""What `scontrol show` says of a job, a node, a partition and the cluster, as lines of pairs."""

import os
from collections.abc import Sequence

from xce.cli.compat import lookup
from xce.cli.compat.slurm import site, values
from xce.cli.compat.slurm.conventions import VERSION
from xce.cli.compat.slurm.nodes import Node, Partition
from xce.cli.compat.slurm.records import NULL, Record, unix_ids
from xce.client.blocking import Client
from xce.model import hostlists, limits

Lines = list[dict[str, object]]

_NODE_STATES = {"down*": "DOWN+NOT_RESPONDING", "draining": "MIXED+DRAIN", "drained": "IDLE+DRAIN"}


def _duration(length_ms: int | None, otherwise: str) -> str:
    return values.format_duration(length_ms // 1000) if length_ms else otherwise


def of_job(row: Record) -> Lines:
    job, moment = row.job, values.format_moment
    uid, gid, group = unix_ids(job.user)
    array = {"ArrayJobId": row.array_id, "ArrayTaskId": row.index} if row.index else {}
    throttle = {"ArrayTaskThrottle": job.array_cap} if job.array_cap else {}
    streams: Lines = [
        {"StdErr": row.path(job.error)},
        {"StdIn": os.devnull},
        {"StdOut": row.path(job.output)},
    ]
    return [
        {"JobId": row.raw_id, **array, **throttle, "JobName": job.name},
        {"UserId": f"{job.user}({uid})", "GroupId": f"{group}({gid})"},
        {
            "Priority": job.priority,
            "Nice": -job.priority,
            "Account": job.project or NULL,
            "QOS": NULL,
        },
        {"JobState": row.state, "Reason": row.reason, "Dependency": row.dependency},
        {
            "Requeue": 1,
            "Restarts": row.restarts,
            "BatchFlag": int(job.has_script),
            "ExitCode": row.exit_text,
        },
        {
            "RunTime": values.format_duration(row.elapsed_s),
            "TimeLimit": _duration(job.time_limit_ms, "UNLIMITED"),
        },
        {"SubmitTime": moment(job.submitted_at), "EligibleTime": moment(row.eligible_at)},
        {"StartTime": moment(row.start), "EndTime": moment(row.end)},
        {"Partition": job.queue, "AllocNode:Sid": f"{job.origin}:0"},
        {
            "ReqNodeList": row.hosts_in_constraints("=") or NULL,
            "ExcNodeList": row.hosts_in_constraints("!=") or NULL,
        },
        {"NodeList": row.node_list},
        {"BatchHost": job.workers[0]} if job.workers else {},
        {
            "NumNodes": len(row.slots),
            "NumCPUs": row.cpus,
            "NumTasks": sum(row.tasks_by_host),
            "CPUs/Task": row.task_cpus,
        },
        {"TRES": values.format_resources(row.resources)},
        {"MinCPUsNode": row.task_cpus, "MinMemoryNode": values.format_size(row.node_memory)},
        {"Features": row.features},
        {"Licenses": row.licences},
        {"Reservation": job.reservation} if job.reservation else {},
        {"Command": row.command},
        {"WorkDir": job.cwd},
        {"Comment": job.description} if job.description else {},
        *(streams if job.output else ()),
        {"TresPerNode": row.node_gres} if job.gpus else {},
    ]


def of_node(node: Node, partitions: Sequence[Partition]) -> Lines:
    worker, size, used = node.worker, values.format_size, node.cpu_counts[0]
    queues = (each.queue.name for each in partitions if any(its is node for its in each.nodes))
    total = {"cpu": worker.cpus, "mem": size(worker.mem), "billing": worker.cpus}
    return [
        {"NodeName": worker.name, "Arch": worker.type.rpartition("-")[2], "CoresPerSocket": 1},
        {
            "CPUAlloc": used,
            "CPUEfctv": worker.cpus,
            "CPUTot": worker.cpus,
            "CPULoad": node.cpu_load,
        },
        {"AvailableFeatures": node.features},
        {"ActiveFeatures": node.features},
        {"Gres": node.gres},
        {"NodeAddr": worker.address, "NodeHostName": worker.name},
        {
            "RealMemory": node.memory,
            "AllocMem": worker.mem_used // limits.MIB,
            "FreeMem": node.free_memory,
            "Sockets": worker.cpus,
        },
        {"State": _NODE_STATES.get(node.state, node.state.upper()), "ThreadsPerCore": 1},
        {"Partitions": ",".join(queues)},
        {"CfgTRES": values.format_resources(total | {"gres/gpu": worker.gpus})},
        {
            "AllocTRES": values.format_resources(
                {"cpu": used, "mem": size(worker.mem_used), "gres/gpu": worker.gpus_used}
            )
        },
        {"Reason": worker.reason} if worker.reason else {},
    ]


def of_partition(partition: Partition) -> Lines:
    queue, workers = partition.queue, [node.worker for node in partition.nodes]
    cpus = sum(each.cpus for each in workers)
    total = {
        "cpu": cpus,
        "mem": values.format_size(sum(each.mem for each in workers)),
        "node": len(workers),
        "billing": cpus,
        "gres/gpu": sum(each.gpus for each in workers),
    }
    state = "INACTIVE" if partition.state == "inact" else partition.state.upper()
    return [
        {"PartitionName": queue.name},
        {"AllowGroups": partition.users or "ALL", "AllowAccounts": "ALL"},
        {"AllocNodes": "ALL", "Default": "YES" if queue.default else "NO"},
        {"DefaultTime": _duration(partition.default_time_ms, "NONE")},
        {
            "MaxNodes": "UNLIMITED",
            "MaxTime": _duration(queue.max_time_ms, "UNLIMITED"),
            "MinNodes": 0,
        },
        {"Nodes": hostlists.compress(each.name for each in workers) or NULL},
        {"PriorityTier": queue.priority, "OverSubscribe": "NO"},
        {"State": state, "TotalCPUs": cpus, "TotalNodes": len(workers)},
        {"DefMemPerNode": "UNLIMITED", "MaxMemPerNode": "UNLIMITED"},
        {"TRES": values.format_resources(total)},
    ]


def of_cluster(client: Client) -> dict[str, object]:
    return {
        "ClusterName": site.cluster_name(client),
        "KillWait": f"{limits.KILL_GRACE_MS // 1000} sec",
        "MaxArraySize": limits.ARRAY_ELEMENTS,
        "MinJobAge": f"{lookup.settings_of(client).persist.finished_retain_ms // 1000} sec",
        "MpiDefault": "none",
        "SLURM_VERSION": VERSION,
    }
