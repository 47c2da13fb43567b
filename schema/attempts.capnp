# An attempt is one run of a job. A task is a process that it starts on one of its hosts.

@0xd6f9339cf3cc044f;

enum Ending {
  none @0;
  exited @1;
  notStarted @2;     # Through the job's own fault.
  timeLimit @3;
  stopped @4;
  lost @5;
  memoryLimit @6;
  preExecFailed @7;  # The exit code is that command's.
  hostFault @8;      # It never ran, for a cause that no user can bring about.
  overLimit @9;      # On its output or its processes, as `detail` says.
}

struct AttemptId {
  jobId @0 :UInt64;
  number @1 :UInt32;  # From 1.
  task @2 :UInt32;    # From 1, for a task. A worker treats each as an attempt of its own.
}

struct Usage {
  cpuMs @0 :UInt64;
  peakMemoryBytes @1 :UInt64;
  memoryBytes @2 :UInt64;  # Zero once it has ended.
  pids @3 :List(UInt32);   # The first process first.
}

struct AttemptResult {
  jobId @0 :UInt64;
  number @1 :UInt32;
  ending @2 :Ending;
  exitCode @3 :Int32 = -1;      # -1 means none; 128 + the signal if a signal ended it.
  signal @4 :UInt32;
  detail @5 :Text;              # For people: why it could not start, or why it was lost.
  runMs @6 :UInt64;
  task @7 :UInt32;
  usage @8 :Usage;
  postExitCode @9 :Int32 = -1;  # The first of its post-exec commands' that is not zero.
}

struct HostSlice {
  # The part of an attempt's allocation that is on one worker.

  worker @0 :Text;
  journal @1 :Text;
  tasks @2 :UInt32 = 1;
  gpus @3 :List(UInt32);  # Positions, from 0, among the GPUs that the worker offers.
  ports @4 :List(UInt32); # In the order of the job's names for them.
}

struct Attempt {
  number @0 :UInt32;
  hosts @1 :List(HostSlice);  # The job's own process runs on the first.
  startedMs @2 :UInt64;
  finishedMs @3 :UInt64;
  ending @4 :Ending;
  exitCode @5 :Int32 = -1;    # -1 means none.
  signal @6 :UInt32;
  reason @7 :Text;
  millicpus @8 :UInt64;       # As claimed, for all its tasks together.
  memoryBytes @9 :UInt64;     # Likewise.
  suspendedMs @10 :UInt64;
  usage @11 :Usage;           # Its tasks' included.
  postExitCode @12 :Int32 = -1;
}

struct Checkpoint {
  serial @0 :UInt64;      # From 1, over all of the job's attempts.
  method @1 :Text;
  user @2 :Text;
  kill @3 :Bool;
  finishedMs @4 :UInt64;  # Zero until the request is answered.
  directory @5 :Data;
  problem @6 :Text;       # Empty if the checkpoint was made.
}
