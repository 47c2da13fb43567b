"""Why a setting of LSF's is not carried over, and what to do in its place."""

from xce.cli.importing.report import Advice, Setting

_PER_JOB = "XCE has no such setting for a queue."
_BY_KEYS: dict[str, Advice] = {
    "MEMLIMIT": (_PER_JOB, "Give jobs --mem, and cap their total with `mem` in a limit."),
    "CPULIMIT": ("XCE limits the time by the clock, and not CPU time.", "Set `max_time`."),
    "PROCLIMIT TASKLIMIT": ("XCE does not cap one job's tasks.", "Cap `slots` in a limit."),
    "PROCESSLIMIT THREADLIMIT": (_PER_JOB, "Set `max_processes` under [workers]."),
    "CORELIMIT DATALIMIT FILELIMIT STACKLIMIT SWAPLIMIT": (_PER_JOB, "Use ulimit in the job."),
    "NICE": (_PER_JOB, "Run the job's command under nice."),
    "RERUNNABLE MAX_JOB_REQUEUE": (_PER_JOB, "Give jobs --retries."),
    "EXCLUSIVE": (_PER_JOB, "Ask for all of a host's CPUs, or make the host `dedicated`."),
    "INTERACTIVE": ("Every queue takes both kinds of job.", "Restrict the queue's `users`."),
    "CHKPNT MIG": (_PER_JOB, "Define [checkpoint_methods], and name one in each job."),
    "JOB_STARTER": (_PER_JOB, "Wrap the job's command, or define one of [launchers]."),
    "JOB_CONTROLS TERMINATE_WHEN": (
        "XCE suspends, resumes and stops jobs in its own way.",
        'To free all that a preempted job holds, set when_preempted = "requeue".',
    ),
    "STOP_COND RESUME_COND": ("XCE suspends by thresholds only.", "Set the queue's `thresholds`."),
    "HOST_PRE_EXEC HOST_POST_EXEC": ("Hooks run once for a job.", "Use `pre_exec` or `post_exec`."),
    "SNDJOBS_TO RCVJOBS_FROM": ("It is for other clusters.", "Connect them with `xce executor`."),
    "BACKFILL": ("Every queue backfills.", "Set hold_place = false where no place should be held."),
    "USER_SHARES": ("Within a group, XCE's users have equal shares.", "Give them `weights`."),
    "FAIRSHARE_QUEUES": ("The shares hold in every queue.", "Nothing is needed."),
    "GROUP_ADMIN": ("A group has no administrators.", "Make them `operators` of its queues."),
    "ADMINISTRATORS": ("Rights come with tokens.", "Give each an admin's token with `xce token`."),
    "MAX_PEND_JOBS": ("XCE has one cap for all users.", "Set `max_pending` under [each_user]."),
    "SWP TMP": ("XCE caps neither swap nor temporary space.", "Use a queue's `thresholds`."),
    "R15S R1M R15M UT PG IO LS IT MEM RUNWINDOW": (
        "Here it steers LSF's interactive load sharing, which XCE lacks.",
        "To hold jobs back, set `thresholds` or `dispatch_window` in a [hosts] rule.",
    ),
    "RELEASE": ("A suspended job keeps its resources.", 'Set when_preempted = "requeue".'),
    "CONSUMABLE": ("Jobs can claim any numeric resource.", "Use a label to forbid that."),
    "ARCHITECTURE": ("XCE does not detect LSF's models.", "Set `model` in a [hosts] rule."),
    "DEFAULT_PROJECT": ("XCE has no default project.", "Give jobs --project."),
    "MBD_SLEEP_TIME SBD_SLEEP_TIME JOB_SCHEDULING_INTERVAL": (
        "XCE schedules whenever something changes.",
        "Nothing is needed.",
    ),
    "LSF_MASTER_LIST LSF_SERVER_HOSTS": (
        "The controllers are in the role files.",
        "Name them with `xce init --controller`.",
    ),
    "LSF_LOCAL_RESOURCES": (
        "A worker reports its own resources.",
        "Start it with `xce worker --resource NAME=N` or `--label NAME=VALUE`.",
    ),
    "LSF_GPU_AUTOCONFIG GPU_REQ": (
        "A worker finds its GPUs, and a job asks for them.",
        "Give jobs --gpus. `xce worker --gpus N` offers fewer.",
    ),
    "NCPUS NPROCS NCORES NTHREADS EGO_DEFINE_NCPUS": (
        "A worker counts its own CPUs.",
        "To offer another number, start it with `xce worker --cpus N`.",
    ),
}
_ADVICE = {key: advice for keys, advice in _BY_KEYS.items() for key in keys.split()} | {
    "BEGIN CLUSTER": ("The cluster's name is in the role files.", "Give it to `xce init --name`."),
    "BEGIN RESERVATIONUSAGE": (
        "A host's resource is claimed for each task, and a shared one for each job.",
        "Adjust the amounts in rusage[].",
    ),
    "BEGIN RESOURCERESERVATION": ("Reservations are not configured.", "Use `xce reserve`."),
    "BEGIN GUARANTEEDRESOURCEPOOL": ("XCE has no such pools.", "Use `xce quota`, or `pools`."),
    "BEGIN COMPUTEUNIT": ("XCE has no compute units.", "Give the hosts `labels`, for same[]."),
}
_FILES: dict[str, Advice] = {
    "lsb.applications": ("XCE has no application profiles.", "Use queues, or each job's options."),
    "lsb.serviceclasses": ("XCE has no service classes.", "Use `xce quota` and preferred jobs."),
    "lsb.modules": ("XCE's scheduler has no plugins to load.", "Nothing is needed."),
    "lsf.licensescheduler": ("XCE has no License Scheduler.", "Give each licence a `script`."),
}


def advise(setting: Setting) -> Advice:
    key = setting.key.upper()
    if key in _ADVICE:
        return _ADVICE[key]
    if key.startswith(("LSF_", "LSB_", "EGO_")):
        return "It sets up LSF's own programs.", "XCE's are set up by `xce init`."
    what = "section" if key.startswith("BEGIN ") else "setting"
    return f"cluster.toml has no such {what}.", "Check whether your jobs rely on it."


def for_file(name: str) -> Advice:
    return _FILES.get(name, ("This file is not read.", "Check whether your jobs rely on it."))
