"""What describes a job in LSF's and Slurm's words."""

from collections.abc import Mapping

# Of a job that has claimed more CPUs than its slots, to have its hosts to itself.
EXCLUSIVE_LABEL = "lsf/exclusive"


def slots_per_task(cpus: float, labels: Mapping[str, str]) -> int:
    """LSF has a slot for each CPU that a job has asked for."""
    asked = labels.get(EXCLUSIVE_LABEL, "")
    return max(1, min(int(cpus), int(asked) if asked.isdecimal() else int(cpus)))


# No other job inherits these.
DIALECT_VARIABLES = frozenset(
    b"""
    LSB_JOBID LSB_BATCH_JID LSB_JOBINDEX LSB_JOBINDEX_END LSB_JOBINDEX_STEP LSB_JOBNAME LSB_QUEUE
    LSB_PROJECT_NAME LSB_HOSTS LSB_MCPU_HOSTS LSB_DJOB_NUMPROC LSB_MAX_NUM_PROCESSORS LSB_SUB_HOST
    LSB_SUB_USER LSB_OUTPUTFILE LSB_ERRORFILE LSB_INTERACTIVE LSB_RESTART LSF_PM_TASKID LS_SUBCWD
    LS_EXECCWD LSB_DJOB_HOSTFILE LSB_DJOB_RANKFILE
    SLURM_JOB_ID SLURM_JOBID
    """.split()
)
