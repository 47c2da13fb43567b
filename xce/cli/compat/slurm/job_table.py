"""The options that `sbatch` and `srun` share."""

from xce.cli.compat.call import Call
from xce.cli.compat.options import Option, Options, ignored, refused

CLUSTERS = Option("--clusters -M --cluster", "NAME", "This cluster's name, or all.")

JOB_OPTIONS = [
    Option("--job-name -J", "NAME", "Its name."),
    Option("--partition -p", "QUEUE", "Its queue."),
    Option("--account -A", "PROJECT", "Its project."),
    Option("--comment", "TEXT", "Its description."),
    Option("--wckey", "TEXT", "Its label wckey."),
    CLUSTERS,
    Option("--ntasks -n", "N", "Room for this many tasks."),
    Option("--nodes -N", "N[-M]", "On this many hosts."),
    Option("--ntasks-per-node --tasks-per-node", "N", "With this many tasks on each."),
    Option("--cpus-per-task -c", "N", "CPUs for each task."),
    Option("--mincpus", "N", "At least this many CPUs on each host."),
    Option("--exclusive", "[=user]", "Claim all CPUs of its hosts, whatever the value."),
    Option("--overcommit -O", "", "Let the tasks on a host share one task's CPUs."),
    Option("--mem", "SIZE", "Memory on each host. 0 sets no limit."),
    Option("--mem-per-cpu", "SIZE", "Memory for each CPU."),
    Option("--mem-per-gpu", "SIZE", "Memory for each GPU."),
    Option("--gpus -G", "<[TYPE:]N>", "GPUs in all. TYPE is a label of hosts."),
    Option("--gpus-per-node", "<[TYPE:]N>", "GPUs on each host."),
    Option("--gpus-per-task", "<[TYPE:]N>", "GPUs for each task."),
    Option("--cpus-per-gpu", "N", "CPUs for each GPU."),
    Option("--ntasks-per-gpu", "N", "Tasks for each GPU."),
    Option("--gres", "NAME[:TYPE][:N],...", "gpu, or a site's resource, on each host."),
    Option("--licenses -L", "NAME[:N],...", "A site's shared resources."),
    Option("--tmp", "SIZE", "Only hosts with this much free temporary space."),
    Option("--constraint -C", "LABELS", "Only hosts with these labels, joined by & and |."),
    Option("--nodelist -w", "HOSTS", "On these hosts."),
    Option("--nodefile -F", "FILE", "On the hosts in this file."),
    Option("--exclude -x", "HOSTS", "Not on these."),
    Option("--reservation", "ID", "Inside this reservation of XCE's."),
    Option("--time -t", "LIMIT", "Minutes, MM:SS, HH:MM:SS or D-HH[:MM[:SS]]."),
    Option("--signal", "<[B:]SIGNAL[@SECONDS]>", "Warn its tasks, or with B: its script, of that."),
    Option("--begin -b", "TIME", "Start no earlier."),
    Option(
        "--dependency -d", "LIST", "after, afterok, afternotok, afterany, aftercorr, singleton."
    ),
    Option("--hold -H", "", "Wait for scontrol release."),
    Option("--nice", "[=N]", "Lower its priority by N, or by 100."),
    Option("--priority", "N", "Its priority within its queue."),
    Option("--chdir -D", "DIR", "Where it runs."),
    Option("--export", "LIST", "ALL, NONE, or variables as NAME[=VALUE], with or without ALL."),
    Option("--output -o", "FILE", "For stdout, with the codes %A %a %J %j %N %n %s %t %u %x."),
    Option("--error -e", "FILE", "For stderr, which otherwise goes with stdout."),
    Option("--open-mode", "append|truncate", "What becomes of those files' earlier content."),
    Option("--input -i", "FILE", "For stdin. sbatch takes only /dev/null."),
    Option("--distribution -m", "block", "Ranks go to hosts in blocks."),
    Option("--quiet -Q", "", "Print no id."),
    *ignored("XCE sends no mail", "--mail-type TYPE", "--mail-user ADDRESS"),
    *ignored("queues and limits take the place of a QOS", "--qos -q NAME"),
    *ignored(
        "XCE counts CPUs and GPUs, and binds nothing to them",
        *("--hint HINT", "--mem-bind TYPE", "--gpu-bind TYPE", "--gres-flags FLAGS"),
        *("--sockets-per-node N", "--cores-per-socket N", "--threads-per-core N"),
        *("--ntasks-per-core N", "--ntasks-per-socket N", "--extra-node-info -B S:C:T"),
    ),
    *ignored(
        "it only tunes what Slurm does",
        *("--time-min LIMIT", "--contiguous", "--spread-job", "--switches N", "--use-min-nodes"),
        *("--oversubscribe -s", "--prefer LABELS", "--no-kill -k [=off]", "--delay-boot MINUTES"),
        *("--cpu-freq RATE", "--gpu-freq RATE", "--power FLAGS", "--network TYPE", "--verbose -v"),
        *("--profile TYPE", "--acctg-freq RATE"),
    ),
    *ignored("a job has its worker's resource limits", "--propagate [=LIMITS]"),
    *refused("a job runs as the user who submits it", "--uid USER", "--gid GROUP"),
    *refused("use `xce submit --image`", "--container BUNDLE"),
    *refused("use --gpus-per-node", "--gpus-per-socket N"),
    *refused(
        "XCE has nothing like it",
        *("--deadline TIME", "--bb SPEC", "--bbf FILE", "--reboot", "--mcs-label LABEL"),
        *("--core-spec -S N", "--thread-spec N", "--cluster-constraint LIST"),
    ),
]


def warn_unless(call: Call, options: Options, name: str, harmless: set[str], why: str) -> None:
    """For an option that is honoured only with the values that ask for what XCE does anyway."""
    given = options.last(name)
    if given and not set(given.value.lower().replace(":", ",").split(",")) <= harmless:
        call.warn(f"{given.label} is ignored: {why}.")
