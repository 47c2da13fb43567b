# Acting on jobs, by id or by filter.

@0xee425202ad44129e;

using Common = import "common.capnp";
using Jobs = import "jobs.capnp";
using Values = import "values.capnp";

struct JobControl {
  jobId @0 :UInt64;  # The job that `signal` or `checkpoint` is for.

  union {
    signal @1 :JobSignal;
    checkpoint @2 :CheckpointOptions;
    several @3 :ControlJobs;
  }
}

struct JobSignal {
  number @0 :UInt32;  # As Linux numbers them. SIGSTOP suspends, and SIGCONT resumes.
  force @1 :Int32;    # Not zero: the action is `forceEnd`.
}

struct CheckpointOptions {
  kill @0 :UInt32;  # Not zero: then stop the job, and leave it held.
  method @1 :Text;  # Empty means the job's own.
}

enum JobAction {
  cancel @0;    # SIGTERM, then SIGKILL after a grace period.
  signal @1;    # Only deliver the signal. SIGKILL cancels at once.
  hold @2;
  release @3;
  forceEnd @4;  # For admins: the job is cancelled now, whatever its worker says.
  suspend @5;
  resume @6;
  requeue @7;   # Stop it if it runs, and run it again. A finished job too.
  modify @8;
  checkpoint @9;
}

struct ControlJobs {
  action @0 :JobAction;
  jobIds @1 :List(UInt64);
  signal @2 :UInt32;  # Plus 256 for the first process alone, or 512 for tasks alone.
  request @3 :Common.RequestId;
  filter @4 :JobFilter;  # In place of ids. Null is no filter; an empty one matches every job.
  after @5 :UInt64;      # The previous answer's `next`.
  options @6 :ActionOptions;
}

struct JobFilter {
  # An empty field matches everything.

  states @0 :List(UInt32);
  user @1 :Text;
  queue @2 :Text;
  name @3 :Text;                  # A glob.
  worker @4 :Text;                # Matches an array's elements, and never the array.
  project @5 :Text;
  jobSet @6 :Text;
  labels @7 :List(Values.Label);  # All of them. One with no value matches any value.
}

struct ActionOptions {
  onlyFailed @0 :Bool;       # `requeue`: only what is failed or lost.
  hold @1 :Bool;             # `requeue`: leave it held.
  fresh @2 :Bool;            # `requeue`: drop its checkpoint.
  method @3 :Text;           # `checkpoint`: empty means the job's own.
  kill @4 :Bool;             # `checkpoint`: then stop it, and leave it held.
  changes @5 :Jobs.JobSpec;  # `modify`: the new values
  changed @6 :List(Text);    # of these fields, named in snake case, such as `time_limit_ms`.
}

struct Controlled {
  refused @0 :List(JobRefusal);  # The action took effect on all the others.
  count @1 :UInt64;              # How many jobs and elements those were.
  next @2 :UInt64;               # If not zero, there are more: send it again with this as `after`.
}

struct JobRefusal {
  jobId @0 :UInt64;
  refusal @1 :Common.Refusal;
}
