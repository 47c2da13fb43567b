# Listing jobs and workers, waiting for jobs and asking why they wait.

@0xde4027fe7231b375;

using Control = import "control.capnp";
using Scheduler = import "scheduler.capnp";
using Views = import "views.capnp";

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
    resource @3 :Scheduler.ResourceKey;
  }
}

struct Table {
  union {
    schedulerJobs @0 :Scheduler.SchedulerJobPage;
    schedulerWorkers @1 :WorkerPage;  # With only the base protocol's fields.
    jobs @2 :JobPage;
    workers @3 :WorkerPage;
    resources @4 :Scheduler.ResourcePage;
    resourceValues @5 :Scheduler.ResourceValuePage;
  }
}

struct ListJobs {
  jobIds @0 :List(UInt64);  # If given, the filter is unused, and the history is searched.
  filter @1 :Control.JobFilter;
  after @2 :UInt64;         # The previous page's `next`.
  limit @3 :UInt32;         # Zero means the largest page.
  stale @4 :Bool;           # Any controller may answer, from a state that may be behind.
  staged @5 :Bool;          # The jobs of the staged backup, not the live ones.
  array @6 :UInt64;         # If given, this array's elements are listed, and no other job.
  newestFirst @7 :Bool;     # Not with `jobIds` or `array`.
}

struct WaitJobs {
  jobIds @0 :List(UInt64);
  waitMs @1 :UInt64;
}

struct JobPage {
  total @0 :UInt32;     # How many jobs the cluster holds, whatever the filter.
  position @1 :UInt32;  # Reserved.
  jobs @2 :List(Views.JobView);
  next @3 :UInt64;      # Zero on the last page.
  stale @4 :Bool;
}

struct ListWorkers {
  name @0 :Text;
  after @1 :Text;  # The previous page's `next`.
  stale @2 :Bool;
}

struct WorkerPage {
  total @0 :UInt32;
  position @1 :UInt32;  # Only in a push.
  workers @2 :List(Views.WorkerView);
  next @3 :Text;        # Empty on the last page.
  stale @4 :Bool;
}

struct ExplainJob {
  jobId @0 :UInt64;
}

struct Explanation {
  jobId @0 :UInt64;
  state @1 :UInt32;
  cause @2 :UInt32;
  reason @3 :Text;
  hosts @4 :List(HostReason);   # The nearest to taking it first.
  limit @5 :Text;               # The name of the limit in the way.
  blockers @6 :List(UInt64);    # Some of the jobs in the way.
  estimatedStartMs @7 :UInt64;  # Zero where run times allow no estimate.
}

struct HostReason {
  # Hosts that can't take the job, for the same cause.

  cause @0 :UInt32;
  text @1 :Text;
  count @2 :UInt32;
  hosts @3 :List(Text);  # The first few.
  resource @4 :Text;
}
