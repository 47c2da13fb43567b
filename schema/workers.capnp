# What workers and the primary say to each other.

@0xc20e1503c4f378cc;

using Jobs = import "jobs.capnp";

enum JoinRole {
  client @0;
  worker @1;
  scheduler @2;   # Reserved.
  controller @3;  # Reserved.
  apiServer @4;   # Reserved.
}

struct Join {
  role @0 :JoinRole;

  union {
    none @1 :Void;
    facts @2 :HostFacts;
  }

  journal @3 :Text;              # Without one, a worker is listed but given no jobs.
  attempts @4 :List(AttemptId);  # All that it runs, or whose result is not yet acknowledged.
  history @5 :UInt64;            # From its latest `Contact`.
}

struct HostFacts {
  type @0 :Text;
  model @1 :Text;
  cpuFactor @2 :Float64;           # Reserved.
  cpus @3 :Int32;
  memoryMebibytes @4 :Float64;     # Read only if `memoryBytes` is zero.
  swapMebibytes @5 :Float64;       # Reserved.
  temporaryMebibytes @6 :Float64;  # Reserved.
  disks @7 :Int32;                 # Reserved.
  memoryBytes @8 :UInt64;
}

struct AttemptId {
  jobId @0 :UInt64;
  number @1 :UInt32;  # From 1.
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
}

struct StartAttempt {
  jobId @0 :UInt64;
  launch @1 :AnyPointer;  # Reserved.
  hosts @2 :AnyPointer;   # Reserved.
  term @3 :UInt64;
  journal @4 :Text;
  number @5 :UInt32;
  user @6 :Text;
  spec @7 :Jobs.JobSpec;
}

struct StopAttempt {
  term @0 :UInt64;
  jobId @1 :UInt64;
  number @2 :UInt32;
  graceMs @3 :UInt64;  # From SIGTERM to SIGKILL. Zero sends SIGKILL at once.
}

struct SignalAttempt {
  term @0 :UInt64;
  jobId @1 :UInt64;
  number @2 :UInt32;
  serial @3 :UInt64;  # From 1. A worker ignores one that it has already passed.
  signal @4 :UInt32;
}

struct Notice {
  # Every member but `report` is reserved.

  union {
    jobProcesses @0 :AnyPointer;
    jobFailed @1 :AnyPointer;
    dispatchFailed @2 :AnyPointer;
    jobFinished @3 :AnyPointer;
    schedulerJobStarted @4 :UInt64;
    schedulerJobExited @5 :UInt64;
    schedulerJobFailed @6 :UInt64;
    schedulerJobChanged @7 :AnyPointer;
    schedulerValuesChanged @8 :AnyPointer;
    jobSuspended @9 :UInt64;
    jobResumed @10 :UInt64;
    checkpointed @11 :AnyPointer;
    schedulerQueueChanged @12 :AnyPointer;
    taskProcesses @13 :AnyPointer;
    taskFailed @14 :AnyPointer;
    taskFinished @15 :AnyPointer;
    postExecFinished @16 :UInt64;
    schedulerJobUsage @17 :AnyPointer;
    jobChanged @18 :AnyPointer;
    report @19 :Report;
  }
}

struct Report {
  results @0 :List(AttemptResult);
}

struct AttemptResult {
  jobId @0 :UInt64;
  number @1 :UInt32;
  ending @2 :Jobs.Ending;
  exitCode @3 :Int32 = -1;  # -1 means none; 128 + the signal if a signal ended it.
  signal @4 :UInt32;
  detail @5 :Text;          # For people: why it could not start, or why it was lost.
  runMs @6 :UInt64;
}
