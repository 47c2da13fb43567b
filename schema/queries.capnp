# Listing jobs and workers, and waiting for jobs.

@0xde4027fe7231b375;

using Jobs = import "jobs.capnp";
using Workers = import "workers.capnp";

struct Get {
  table @0 :UInt32;  # The ordinal of the member of `Table` that is wanted.
  match @1 :Match;

  union {
    byMatch @2 :Void;  # The first page of what `match` selects.
    jobs @3 :ListJobs;
    workers @4 :ListWorkers;
  }
}

struct Match {
  union {
    all @0 :Void;
    jobId @1 :UInt64;
    worker @2 :Text;
    resource @3 :AnyPointer;  # Reserved.
  }
}

struct Table {
  union {
    schedulerJobs @0 :AnyPointer;     # Reserved.
    schedulerWorkers @1 :AnyPointer;  # Reserved.
    jobs @2 :JobPage;
    workers @3 :WorkerPage;
    resources @4 :AnyPointer;         # Reserved.
    resourceValues @5 :AnyPointer;    # Reserved.
  }
}

struct ListJobs {
  # An empty filter matches everything.

  jobIds @0 :List(UInt64);  # If given, the other filters are unused.
  states @1 :List(UInt32);
  user @2 :Text;
  queue @3 :Text;
  name @4 :Text;            # A glob.
  worker @5 :Text;
  after @6 :UInt64;         # The previous page's `next`.
  limit @7 :UInt32;         # Zero means the largest page.
  stale @8 :Bool;           # Any controller may answer, from a state that may be behind.
  staged @9 :Bool;          # The jobs of the staged backup, not the live ones.
}

struct WaitJobs {
  jobIds @0 :List(UInt64);
  waitMs @1 :UInt64;
}

struct JobPage {
  total @0 :UInt32;     # How many jobs the cluster holds, whatever the filter.
  position @1 :UInt32;  # Reserved.
  jobs @2 :List(JobView);
  next @3 :UInt64;      # Zero on the last page.
  stale @4 :Bool;
}

struct JobView {
  id @0 :UInt64;
  description @1 :Jobs.JobDescription;  # Holds its name, user, queue and project.
  submittedSeconds @2 :UInt64;
  queuedSeconds @3 :UInt64;
  startedSeconds @4 :UInt64;            # Of the latest attempt, like `placement` and `runSeconds`.
  finishedSeconds @5 :UInt64;
  state @6 :UInt32;
  placement @7 :Placement;
  runSeconds @8 :UInt32;                # Zero until the attempt has ended.
  processes @9 :AnyPointer;             # Reserved.
  pendingReasons @10 :AnyPointer;       # Reserved.
  unknownSinceSeconds @11 :UInt64;      # Reserved.
  reason @12 :Text;                     # Why it waits, or why it did not succeed.
  arguments @13 :List(Data);
  hasScript @14 :Bool;
  directory @15 :Data;
  output @16 :Data;
  error @17 :Data;
  priority @18 :Int64;
  millicpus @19 :UInt64;
  memoryBytes @20 :UInt64;
  timeLimitMs @21 :UInt64;
  retries @22 :UInt32;
  onPartition @23 :Jobs.OnPartition;
  key @24 :Text;
  submittedMs @25 :UInt64;
  finishedMs @26 :UInt64;               # Zero until its state is final.
  attempts @27 :List(Attempt);          # Oldest first.
}

struct Placement {
  jobId @0 :UInt64;
  hosts @1 :List(HostPlacement);
  sharedResources @2 :AnyPointer;  # Reserved.
}

struct HostPlacement {
  host @0 :Text;
  resources @1 :AnyPointer;  # Reserved.
}

struct Attempt {
  number @0 :UInt32;
  worker @1 :Text;
  journal @2 :Text;
  startedMs @3 :UInt64;
  finishedMs @4 :UInt64;
  ending @5 :Jobs.Ending;
  exitCode @6 :Int32 = -1;  # -1 means none.
  signal @7 :UInt32;
  reason @8 :Text;
}

struct ListWorkers {
  name @0 :Text;
  after @1 :Text;  # The previous page's `next`.
  stale @2 :Bool;
}

struct WorkerPage {
  total @0 :UInt32;
  position @1 :UInt32;  # Reserved.
  workers @2 :List(WorkerView);
  next @3 :Text;        # Empty on the last page.
  stale @4 :Bool;
}

struct WorkerView {
  name @0 :Text;
  facts @1 :Workers.HostFacts;
  state @2 :UInt32;
  dispatchWindow @3 :AnyPointer;       # Reserved.
  thresholds @4 :AnyPointer;           # Reserved.
  resourceValues @5 :AnyPointer;       # Reserved.
  unavailableSinceSeconds @6 :UInt64;  # Zero unless it is unavailable.
  sinceMs @7 :UInt64;                  # When it entered its state.
  usedMillicpus @8 :UInt64;
  usedMemoryBytes @9 :UInt64;
  jobs @10 :UInt32;
  takesJobs @11 :Bool;                 # False for a worker that keeps no journal.
}
