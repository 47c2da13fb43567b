# Submitting jobs, controlling them and reading their output.

@0xd9581b2d7126c6dc;

using Common = import "common.capnp";

enum OnPartition {
  # What a worker does with a job after it has been cut off from the controllers for long.

  wait @0;
  stop @1;
}

struct JobSpec {
  # What to run and what it needs: a script, or else a program.

  arguments @0 :List(Data);  # The program first. With a script, only its arguments.
  script @1 :Data;
  environment @2 :Data;      # NAME=value entries, each ended by a NUL byte.
  directory @3 :Data;        # Absolute. Empty means the home directory on the worker.
  umask @4 :UInt32 = 18;     # Octal 022.
  output @5 :Data;           # Relative to `directory`. Empty means the worker's spool.
  error @6 :Data;
  name @7 :Text;
  queue @8 :Text;            # Empty means the default queue.
  project @9 :Text;
  priority @10 :Int64;
  millicpus @11 :UInt64 = 1000;
  memoryBytes @12 :UInt64;
  timeLimitMs @13 :UInt64;   # Zero means none.
  retries @14 :UInt32;
  hold @15 :Bool;
  key @16 :Text;             # The owner's idempotency key.
  onPartition @17 :OnPartition;
}

struct Submit {
  # Holds either `spec` or the base protocol's `description`.

  jobId @0 :UInt64;      # Must be zero: the cluster chooses ids.
  arraySize @1 :UInt64;  # At most 1.
  description @2 :JobDescription;
  spec @3 :JobSpec;
  request @4 :Common.RequestId;
}

struct JobDescription {
  # A job as text, in the base protocol's submits and listings.

  queue @0 :Text;
  user @1 :Text;            # Ignored in a submit: the token says who asks.
  minimumTasks @2 :UInt32;  # At most 1.
  maximumTasks @3 :UInt32;  # At most 1.
  name @4 :Text;
  project @5 :Text;
  userGroup @6 :Text;       # Reserved.
  comment @7 :Text;         # Reserved.
  requirement @8 :Text;     # Reserved.
  launch @9 :Launch;
}

struct Launch {
  home @0 :Text;           # What an empty or relative `directory` starts from.
  directory @1 :Text;
  user @2 :Text;           # Ignored: the token says who asks.
  cmdline @3 :Text;        # Run by /bin/sh.
  launcherData @4 :Text;   # Reserved.
  launcher @5 :Text;       # Reserved.
  queuePreExec @6 :Text;   # Reserved.
  queuePostExec @7 :Text;  # Reserved.
  preExec @8 :Text;        # Reserved.
  postExec @9 :Text;       # Reserved.
}

struct JobControl {
  jobId @0 :UInt64;  # The job that `signal` is for.

  union {
    signal @1 :JobSignal;
    checkpoint @2 :AnyPointer;  # Reserved.
    several @3 :ControlJobs;
  }
}

struct JobSignal {
  number @0 :UInt32;  # As Linux numbers them.
  force @1 :Int32;    # Not zero: the action is `forceEnd`.
}

enum JobAction {
  cancel @0;    # SIGTERM, then SIGKILL after a grace period.
  signal @1;    # Only deliver the signal. SIGKILL cancels at once.
  hold @2;
  release @3;
  forceEnd @4;  # For admins: the job is cancelled now, whatever its worker says.
}

struct ControlJobs {
  action @0 :JobAction;
  jobIds @1 :List(UInt64);
  signal @2 :UInt32;
  request @3 :Common.RequestId;
}

struct Controlled {
  refused @0 :List(JobRefusal);  # The action took effect on all the others.
}

struct JobRefusal {
  jobId @0 :UInt64;
  refusal @1 :Common.Refusal;
}

enum Ending {
  # How an attempt ended.

  none @0;
  exited @1;
  notStarted @2;
  timeLimit @3;
  stopped @4;
  lost @5;
}

enum Stream {
  stdout @0;
  stderr @1;
}

struct ReadOutput {
  jobId @0 :UInt64;
  attempt @1 :UInt32;  # Zero means the latest.
  stream @2 :Stream;
  offset @3 :UInt64;
  waitMs @4 :UInt64;   # How long the answer may wait for bytes at `offset`.
}

struct Output {
  attempt @0 :UInt32;  # Zero if the job has had none.
  data @1 :Data;
  ended @2 :Bool;      # No byte will ever follow `data` in this attempt.
}
