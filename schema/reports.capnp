# What workers report, and what the primary tells a base scheduler or the sender of a base `runtasks`.

@0xfb4a55940f7ab426;

using Attempts = import "attempts.capnp";
using Cluster = import "cluster.capnp";
using Health = import "health.capnp";
using Reserved = import "reserved.capnp";
using Scheduler = import "scheduler.capnp";
using Tasks = import "tasks.capnp";
using Values = import "values.capnp";
using Views = import "views.capnp";

struct Notice {
  union {
    jobProcesses @0 :Views.Processes;                   # Reserved.
    jobFailed @1 :JobFailure;                           # Reserved.
    dispatchFailed @2 :JobFailure;
    jobFinished @3 :Reserved.JobExit;                   # Reserved.
    schedulerJobStarted @4 :UInt64;
    schedulerJobExited @5 :UInt64;
    schedulerJobFailed @6 :UInt64;
    schedulerJobChanged @7 :Scheduler.SchedulerJob;
    schedulerValuesChanged @8 :ResourceValues;
    jobSuspended @9 :UInt64;                            # Reserved.
    jobResumed @10 :UInt64;                             # Reserved.
    checkpointed @11 :Reserved.JobCheckpointed;         # Reserved.
    schedulerQueueChanged @12 :Cluster.QueueView;
    taskProcesses @13 :Tasks.TaskProcesses;
    taskFailed @14 :Tasks.TaskFailed;
    taskFinished @15 :Tasks.TaskFinished;
    postExecFinished @16 :UInt64;                       # Reserved.
    schedulerJobUsage @17 :Reserved.SchedulerJobUsage;  # Reserved.
    jobChanged @18 :Views.JobView;                      # Reserved.
    report @19 :Report;
    reportCheckpoint @20 :ReportCheckpoint;
    reportHealth @21 :Health.ReportHealth;
    reportVolumes @22 :ReportVolumes;
  }
}

struct JobFailure {
  jobId @0 :UInt64;
  status @1 :Int32;  # As in a reply.
  problem @2 :Text;
  stage @3 :UInt32;  # Reserved.
}

struct ReportVolumes {
  deleted @0 :List(UInt64);  # Persistent volumes that are no longer on the worker's disk.
}

struct Report {
  results @0 :List(Attempts.AttemptResult);
}

struct ReportCheckpoint {
  jobId @0 :UInt64;
  number @1 :UInt32;
  serial @2 :UInt64;
  directory @3 :Data;
  problem @4 :Text;  # Empty if the checkpoint was made.
}

struct Update {
  union {
    none @0 :Void;                      # Reserved.
    resourceValues @1 :ResourceValues;  # The base form of `load`,
    jobUsage @2 :JobUsage;              # and of `usage`.
    load @3 :ReportLoad;
    usage @4 :ReportUsage;
  }
}

struct ReportLoad {
  readings @0 :List(Values.Reading);  # All that it has: load indices and sensors' values.
  problems @1 :List(Values.Label);    # By sensor: why it has no value.
}

struct ReportUsage {
  usages @0 :List(LiveUsage);
}

struct LiveUsage {
  attempt @0 :Attempts.AttemptId;
  usage @1 :Attempts.Usage;
  measuredMs @2 :UInt64;  # On a steady clock of the worker's. Zero for just now.
}

struct ResourceValues {
  values @0 :List(ResourceValue);
}

struct ResourceValue {
  name @0 :Text;
  host @1 :Text;  # A worker's count as its own, so they may not name several hosts.
  value @2 :Values.Value;
}

struct JobUsage {
  jobId @0 :UInt64;
  pids @1 :List(Int32);
  groups @2 :List(Int32);  # Ignored: no process groups are kept.
  amounts @3 :List(UsedAmount);
}

struct UsedAmount {
  name @0 :Text;  # `cpu_time` in seconds, or `mem` or `maxmem` in MiB.
  amount @1 :Float64;
}
