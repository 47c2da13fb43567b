# Cron entries.

@0xc33db7bbb5f38fae;

using Common = import "common.capnp";
using Jobs = import "jobs.capnp";

struct CronDefinition {
  # What an entry's file says.

  name @0 :Text;
  schedule @1 :Text;
  job @2 :Jobs.JobSpec;
  environment @3 :Text = "prod";
  timeZone @4 :Text = "UTC";
  onCollision @5 :UInt32;          # 0 skip, 1 kill.
  # One run makes up for missed ticks, if one is no older than this.
  catchUpMs @6 :UInt64 = 3600000;
}

struct CronRun {
  atMs @0 :UInt64;
  tickMs @1 :UInt64;  # Zero for a run by hand.
  jobId @2 :UInt64;   # Zero if no job was made,
  note @3 :Text;      # and then why.
  user @4 :Text;
}

struct ApplyCron {
  # Answered by `CronChanged`. It makes or replaces an entry of the caller's own.

  definition @0 :CronDefinition;
  request @1 :Common.RequestId;
}

struct ControlCron {
  # Answered by `CronChanged`. An entry is named as a service is.

  action @0 :UInt32;  # 0 run, 1 remove.
  name @1 :Text;
  request @2 :Common.RequestId;
}

struct CronChanged {
  name @0 :Text;     # In full.
  jobId @1 :UInt64;  # Of a run.
  changed @2 :Bool = true;
}

struct ListCron {
  # Answered by a `CronPage` in order of full name.

  name @0 :Text;   # If given, only that one, or a refusal.
  owner @1 :Text;
  after @2 :Text;  # The previous page's `next`.
}

struct CronView {
  owner @0 :Text;
  definition @1 :CronDefinition;  # Without its job's script and environment.
  nextMs @2 :UInt64;              # Zero if it has no more ticks.
  activeJobId @3 :UInt64;         # Zero unless a run has yet to end.
  runs @4 :List(CronRun);
}

struct CronPage {
  entries @0 :List(CronView);
  next @1 :Text;
}
