# A job and a worker, as they are listed.

@0xb91425800dc510eb;

using Attempts = import "attempts.capnp";
using Jobs = import "jobs.capnp";
using Settings = import "settings.capnp";
using Site = import "site.capnp";
using Values = import "values.capnp";
using Workers = import "workers.capnp";

struct JobView {
  id @0 :UInt64;                         # An element's has its index, plus one, above the low 40 bits.
  description @1 :Jobs.JobDescription;   # Holds its user.
  submittedSeconds @2 :UInt64;
  queuedSeconds @3 :UInt64;
  startedSeconds @4 :UInt64;             # Of the latest attempt, like `placement` and `runSeconds`.
  finishedSeconds @5 :UInt64;
  state @6 :UInt32;
  placement @7 :Placement;
  runSeconds @8 :UInt32;                 # Zero until the attempt has ended.
  processes @9 :Processes;
  pendingReasons @10 :PendingReasons;
  unknownSinceSeconds @11 :UInt64;       # Reserved.
  reason @12 :Text;                      # Why it waits, or why it did not succeed.
  spec @13 :Jobs.JobSpec;                # Without its script and environment.
  hasScript @14 :Bool;
  submittedMs @15 :UInt64;
  finishedMs @16 :UInt64;                # Zero until its state is final.
  attempts @17 :List(Attempts.Attempt);  # The latest ones, oldest first.
  cause @18 :UInt32;
  array @19 :ArrayProgress;              # Null unless it is an array.
  events @20 :List(Event);
  checkpointRequest @21 :Attempts.Checkpoint;
  checkpoint @22 :Attempts.Checkpoint;   # The latest good one.
  session @23 :UInt64;                   # Of its framework or its holder.
  holdsFor @24 :UInt64;                  # The reservation whose placeholder it is.
}

struct Placement {
  jobId @0 :UInt64;
  hosts @1 :List(HostPlacement);
  sharedResources @2 :List(PlacedAmount);  # Only to and from a scheduler.
}

struct HostPlacement {
  host @0 :Text;
  resources @1 :List(PlacedAmount);
}

struct PlacedAmount {
  name @0 :Text;              # `slots`, `cpus`, `mem` (in MiB), `gpus` or the site's own.
  reservation @1 :Text;       # Reserved.
  instance @2 :UInt64;        # Reserved.
  amount @3 :Float64;
  fromSeconds @4 :UInt64;     # Reserved.
  durationSeconds @5 :Int64;  # Reserved.
}

struct Processes {
  jobId @0 :UInt64;
  pids @1 :List(UInt32);
  groups @2 :List(UInt32);  # Reserved.
  launcherData @3 :Text;    # Reserved.
}

struct PendingReasons {
  cause @0 :UInt32;
  hosts @1 :List(HostCause);  # Only from a scheduler, like `resources`.
  resources @2 :List(ResourceCause);
}

struct HostCause {
  host @0 :Text;
  cause @1 :UInt32;
}

struct ResourceCause {
  resource @0 :Text;
  host @1 :Text;
  cause @2 :UInt32;
}

struct ArrayProgress {
  size @0 :UInt32;
  counts @1 :List(UInt32);  # Of all elements, by job state less one.
  rest @2 :UInt32;          # The state of the elements that have no row of their own yet.
  restCount @3 :UInt32;
  cursor @4 :UInt32;        # Every element before this position has a row.
  restReason @5 :Text;
  restFinishedMs @6 :UInt64;
}

struct Event {
  atMs @0 :UInt64;
  user @1 :Text;  # Empty for the cluster itself.
  text @2 :Text;
}

struct WorkerView {
  name @0 :Text;
  facts @1 :Workers.HostFacts;
  state @2 :UInt32;
  dispatchWindow @3 :Settings.WeeklyWindow;    # Only for a scheduler, like `thresholds`.
  thresholds @4 :List(Settings.LoadThreshold);
  resourceValues @5 :List(Values.NamedValue);  # Repeats `resources`, `values` and `load`.
  unavailableSinceSeconds @6 :UInt64;          # Zero unless it is unavailable.
  sinceMs @7 :UInt64;                          # When it entered its state.
  usedMillicpus @8 :UInt64;
  usedMemoryBytes @9 :UInt64;
  jobs @10 :UInt32;
  takesJobs @11 :Bool;                         # False for a worker that keeps no journal.
  reason @12 :Text;                            # Why it is closed, draining or barred.
  usedGpus @13 :UInt32;
  slots @14 :Int64 = -1;                       # Its slot limit, or -1.
  usedSlots @15 :UInt64;
  cpuFactor @16 :Float64 = 1;
  pools @17 :List(Text);
  resources @18 :List(Values.ResourceView);    # The site's own, that jobs can claim here.
  values @19 :List(Values.Reading);            # Its boolean and string resources.
  load @20 :List(Values.Reading);              # Empty until it has reported.
  problems @21 :List(Values.Label);            # Why a resource's script gives no value.
  maintenance @22 :Site.Maintenance;
  dedicated @23 :Text;                         # The owner whose dedicated jobs alone it runs.
  executor @24 :UInt64;                        # The session whose node it is.
}
