"""Which commands there are, and where each is defined."""

# By name: the module, in which a `Command` has that name in upper case.
COMMANDS = {
    "bsub": "lsf.bsub",
    "bjobs": "lsf.bjobs",
    "bhist": "lsf.bhist",
    "bmod": "lsf.bmod",
    **dict.fromkeys(("bkill", "bstop", "bresume", "brequeue"), "lsf.control"),
    **dict.fromkeys(("bpeek", "bwait"), "lsf.following"),
    "blaunch": "lsf.blaunch",
    "bqueues": "lsf.bqueues",
    **dict.fromkeys(("bhosts", "lshosts", "lsload"), "lsf.hosts"),
    **dict.fromkeys(("lsid", "lsclusters", "badmin"), "lsf.site"),
    **{name: f"slurm.{name}" for name in ("sbatch", "srun", "squeue", "sacct")},
    **{name: f"slurm.{name}" for name in ("scancel", "sinfo", "scontrol")},
    **dict.fromkeys(("sacctmgr", "sshare"), "slurm.associations"),
}
