# How workers join, and the orders that the primary gives them.

@0xc20e1503c4f378cc;

using Attempts = import "attempts.capnp";
using Jobs = import "jobs.capnp";
using Launching = import "launch.capnp";
using Reserved = import "reserved.capnp";
using Values = import "values.capnp";

enum JoinRole {
  client @0;
  worker @1;
  scheduler @2;
  controller @3;  # Reserved.
  apiServer @4;   # Reserved.
}

struct Join {
  role @0 :JoinRole;

  union {
    none @1 :Void;
    facts @2 :HostFacts;
  }

  journal @3 :Text;                       # A secret. Without one, a worker gets no jobs.
  attempts @4 :List(Attempts.AttemptId);  # All that it runs, or has yet to report.
  history @5 :UInt64;                     # From its latest `Contact`.
  ended @6 :UInt32;                       # How many of `attempts` it has yet to report.
}

struct HostFacts {
  type @0 :Text;
  model @1 :Text;
  cpuFactor @2 :Float64;           # Only in listings: `cluster.toml` sets it.
  cpus @3 :Int32;
  memoryMebibytes @4 :Float64;     # Read only if `memoryBytes` is zero.
  swapMebibytes @5 :Float64;       # Likewise, for `swapBytes`
  temporaryMebibytes @6 :Float64;  # and `temporaryBytes`.
  disks @7 :Int32;                 # Reserved.
  memoryBytes @8 :UInt64;
  gpus @9 :UInt32;
  swapBytes @10 :UInt64;
  temporaryBytes @11 :UInt64;
  labels @12 :List(Values.Label);
  taints @13 :List(Values.Label);
  resources @14 :List(Values.Amount);
  user @15 :Text;                  # Whom it runs as. Empty for root.
  enforcement @16 :Text;           # How it holds jobs to their limits.
  address @17 :Text;               # At which others reach its jobs. Empty means its name.
  firstPort @18 :UInt32;           # Of those that it gives to jobs.
  portCount @19 :UInt32;
}

struct Heartbeat {
  # Its arrival is all that it says.

  priority @0 :UInt32;       # Reserved.
  term @1 :UInt64;           # Reserved.
  committedLsn @2 :UInt64;   # Reserved.
  configVersion @3 :UInt64;  # Reserved.
}

struct Contact {
  # Answers a join or a heartbeat, once a majority has confirmed that the sender is the primary.

  term @0 :UInt64;
  heartbeatIntervalMs @1 :UInt64;
  leaseMs @2 :UInt64;         # No attempt is given up until this long after the request was sent.
  outputRetainMs @3 :UInt64;  # How long to keep output after its result is acknowledged.
  history @4 :UInt64;         # Drawn when the cluster was founded.
  sensors @5 :List(Sensor);   # All that this worker should run from now on.
  spreadMs @6 :UInt64;        # See "Large fleets" in docs/workers.md.
  doomedVolumes @7 :List(UInt64);  # To delete, and then to name in `reportVolumes`.
}

struct Sensor {
  # A site's script that prints the value of a resource.

  name @0 :Text;  # Of the reading: RESOURCE, or RESOURCE/INSTANCE.
  script @1 :Text;
  intervalMs @2 :UInt64;
  isText @3 :Bool;
}

struct StartAttempt {
  jobId @0 :UInt64;
  launch @1 :Jobs.Launch;                  # Reserved.
  ranks @2 :Reserved.Ranks;                # Reserved.
  term @3 :UInt64;
  journal @4 :Text;
  number @5 :UInt32;
  user @6 :Text;
  spec @7 :Jobs.JobSpec;                   # A task's has its own command, and no hooks.
  task @8 :UInt32;
  hosts @9 :List(Attempts.HostSlice);      # The allocation, with only this worker's GPUs.
  rank @10 :UInt32;                        # A task's, among those that were asked for together,
  size @11 :UInt32;                        # of which there were this many.
  queuePreExec @12 :Data;
  queuePostExec @13 :Data;
  method @14 :CheckpointMethod;            # That of `restart`, or else the job's own.
  restart @15 :Attempts.Checkpoint;
  mayBeRoot @16 :Bool;                     # An admin named root submitted it.
  maxProcesses @17 :UInt64;                # For each of its tasks. Zero is no limit,
  maxOutputBytes @18 :UInt64;              # here too. It is for each stream in the spool.
  limitCpus @19 :Bool;
  fetchLimits @20 :Launching.FetchLimits;  # For a job that fetches.
  launcher @21 :Launching.Launcher;        # For a container, unless the site no longer allows that.
  volumes @22 :List(VolumeUse);
}

struct VolumeUse {
  # A persistent volume, which the worker makes if it is not there.
  id @0 :UInt64;
  name @1 :Text;
}

struct StopAttempt {
  term @0 :UInt64;
  jobId @1 :UInt64;
  number @2 :UInt32;
  graceMs @3 :UInt64;  # From SIGTERM to SIGKILL. Zero sends SIGKILL at once.
  task @4 :UInt32;
}

struct SignalAttempt {
  term @0 :UInt64;
  jobId @1 :UInt64;
  number @2 :UInt32;
  serial @3 :UInt64;  # From 1. A worker ignores one that it has already passed.
  signal @4 :UInt32;
  task @5 :UInt32;
}

struct AdjustAttempt {
  # How the attempt should be from now on.

  term @0 :UInt64;
  jobId @1 :UInt64;
  number @2 :UInt32;
  suspended @3 :Bool;
  timeLimitMs @4 :UInt64;  # Time spent suspended does not count.
  task @5 :UInt32;
}

struct CheckpointAttempt {
  term @0 :UInt64;
  jobId @1 :UInt64;
  number @2 :UInt32;
  serial @3 :UInt64;  # One that comes again only repeats its report.
  method @4 :CheckpointMethod;
}

struct CheckpointMethod {
  name @0 :Text;
  checkpoint @1 :Text;  # For /bin/sh. Empty sends `signal`.
  restart @2 :Text;     # Runs in place of the job's own command. Empty runs that again.
  signal @3 :UInt32 = 10;
  directory @4 :Text = ".xce-checkpoints";
  timeoutMs @5 :UInt64 = 600000;
}
