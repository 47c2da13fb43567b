"""Why a setting of Slurm's is not carried over, and what to do in its place."""

from xce.cli.importing.report import Advice, Setting

_DATABASE = "Accounts and QOS are in Slurm's database, which is not read."
_BY_KEYS: dict[str, Advice] = {
    "CLUSTERNAME": ("The cluster's name is in the role files.", "Give it to `xce init --name`."),
    "SLURMCTLDHOST CONTROLMACHINE CONTROLADDR BACKUPCONTROLLER BACKUPADDR": (
        "The controllers are in the role files.",
        "Name them with `xce init --controller`.",
    ),
    "SLURMDTIMEOUT": ("XCE counts heartbeats.", "See `inactive_heartbeat_count` under [workers]."),
    "PROLOG EPILOG PROLOGSLURMCTLD EPILOGSLURMCTLD TASKPROLOG TASKEPILOG SRUNPROLOG SRUNEPILOG": (
        "XCE's hooks run as the job's owner, once for a job.",
        "If that suits the script, make it a queue's `pre_exec` or `post_exec`.",
    ),
    "DEFMEMPERCPU DEFMEMPERNODE DEFMEMPERGPU DEFCPUPERGPU": (
        "XCE has no such default.",
        "Give jobs --mem and --cpus, or put rusage[mem=...] in the queue's `require`.",
    ),
    "MAXMEMPERCPU MAXMEMPERNODE MAXNODES MINNODES": (
        "XCE does not bound the size of one job.",
        "Cap what a user's jobs hold together with a limit.",
    ),
    "QOS ALLOWQOS DENYQOS": (_DATABASE, "Restrict the queue with `users` and [limits]."),
    "ACCOUNTINGSTORAGEENFORCE": (_DATABASE, "Write what `sacctmgr show assoc` lists as [limits]."),
    "PREEMPTTYPE PREEMPTMODE": (
        "Only preempt/partition_prio is carried over.",
        "Set `preempts` and `when_preempted` on the queues.",
    ),
    "OVERSUBSCRIBE SHARED EXCLUSIVEUSER": (
        "Jobs share hosts, and never claimed CPUs.",
        "Ask for all of a host's CPUs, or offer more with `xce worker --cpus`.",
    ),
    "ALLOCNODES": ("Any submit host may use any queue.", "Restrict the queue's `users`."),
    "MAXJOBCOUNT": ("XCE caps each user's jobs.", "Set `max_pending` under [each_user]."),
    "JOBREQUEUE": ("Each job says whether it runs again.", "Give jobs --retries."),
    "GRESTYPES": ("XCE needs no list of them.", "Nothing is needed."),
    "STATE DOWNNODES": ("A host's state is not configured.", "Use `xce host close`."),
    "WEIGHT": ("XCE takes the emptiest host.", "Use a label, and order[] in a queue's `require`."),
    "NODEADDR NODEHOSTNAME PORT": (
        "A worker dials the controllers.",
        "If jobs' ports need another address, use `xce worker --address`.",
    ),
    "TMPDISK": ("A worker measures it.", "Select hosts by maxtmp."),
    "MEMSPECLIMIT CORESPECCOUNT CPUSPECLIST": (
        "A worker offers all that it is told to.",
        "Take it off `xce worker --cpus` and `--mem`.",
    ),
}
_ADVICE = {key: advice for keys, advice in _BY_KEYS.items() for key in keys.split()}
_BY_PREFIXES: dict[tuple[str, ...], Advice] = {
    ("PRIORITY", "FAIRSHARE"): (
        "XCE orders jobs by queue, job priority, fair share and age, without factors.",
        "Set queues' `priority`, and the `weights` of [fair_share].",
    ),
    ("ACCOUNTING", "JOBACCT", "JOBCOMP", "ACCTGATHER"): (
        "The controllers keep the history themselves.",
        "Read it with `xce history` and `xce usage`.",
    ),
    ("SUSPEND", "RESUME"): ("XCE does not power hosts down.", "See `xce provider`."),
    ("SLURM", "AUTH", "CRED", "STATESAVE", "PLUGIN", "PROCTRACK", "TASKPLUGIN", "SWITCH"): (
        "It sets up Slurm's own programs.",
        "XCE's are set up by `xce init`.",
    ),
}
_FILES: dict[str, Advice] = {
    "gres.conf": ("A worker finds its GPUs itself.", "`xce worker --gpus N` offers fewer."),
    "cgroup.conf": ("A worker uses cgroups where it can.", "See `limit_cpus` under [workers]."),
    "topology.conf": ("XCE has no switches.", "Give the hosts `labels`, for same[]."),
    "slurmdbd.conf": (_DATABASE, "Write its shares and caps as [fair_share] and [limits]."),
}


def advise(setting: Setting) -> Advice:
    key = setting.key.upper()
    by_prefix = (advice for prefixes, advice in _BY_PREFIXES.items() if key.startswith(prefixes))
    unknown = "cluster.toml has no such setting.", "Check whether your jobs rely on it."
    return _ADVICE.get(key) or next(by_prefix, unknown)


def for_file(name: str) -> Advice:
    return _FILES.get(name, ("This file is not read.", "Check whether your jobs rely on it."))
