# The tables and requests of a scheduler that knows only the base protocol.

@0xb7d35e08c96a41f2;

using Jobs = import "jobs.capnp";
using Reports = import "reports.capnp";
using Settings = import "settings.capnp";
using Views = import "views.capnp";

struct SchedulerJob {
  # A job or an element. An array is never a row.

  id @0 :UInt64;
  description @1 :Jobs.JobDescription;  # Without its `launch`.
  submittedSeconds @2 :UInt64;
  queuedSeconds @3 :UInt64;
  startedSeconds @4 :UInt64;
  finishedSeconds @5 :UInt64;
  state @6 :UInt32;                     # Pending only if it could be dispatched, and else held.
  placement @7 :Views.Placement;        # While it waits: what one task needs, on a nameless host.
  runSeconds @8 :UInt32;                # Zero until it has ended.
}

struct SchedulerJobPage {
  total @0 :UInt32;
  position @1 :UInt32;  # How many rows came before this page.
  jobs @2 :List(SchedulerJob);
}

struct ResourcePage {
  total @0 :UInt32;
  position @1 :UInt32;
  resources @2 :List(Settings.ResourceDefinition);
}

struct ResourceValuePage {
  total @0 :UInt32;  # Of hosts, and one for the shared values.
  position @1 :UInt32;
  values @2 :List(Reports.ResourceValue);
}

struct ResourceKey {
  name @0 :Text;  # Empty matches all, like `host`.
  host @1 :Text;
}

struct PlaceJobs {
  placements @0 :List(Views.Placement);
}

struct SetPendingReasons {
  jobs @0 :List(JobReasons);
}

struct JobReasons {
  jobId @0 :UInt64;
  reasons @1 :Views.PendingReasons;
}

struct ClearPendingReasons {
  jobIds @0 :List(UInt64);
}
