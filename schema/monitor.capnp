# Watching how the controllers and the cluster fare, and turning their logs up.

@0xa93f5d7e18c2b640;

using Access = import "access.capnp";

struct Spread {
  boundsUs @0 :List(UInt64);  # The highest time of each bucket, in microseconds.
  counts @1 :List(UInt64);    # One more than those, for all above them. Not cumulative.
  totalUs @2 :UInt64;
}

struct JobCount {
  queue @0 :Text;
  state @1 :UInt32;
  count @2 :UInt64;
}

struct Vitals {
  # One controller's own counts, since it started.

  startedMs @0 :UInt64;
  elections @1 :UInt64;
  stalls @2 :UInt64;
  connections @3 :UInt32;
  residentBytes @4 :UInt64;
  cpuMs @5 :UInt64;
  sync @6 :Spread;
  commit @7 :Spread;
  scheduling @8 :Spread;
  loopLag @9 :Spread;
  jobWait @10 :Spread;
  jobs @11 :List(JobCount);
}

struct ReadTrend {
  spanMs @0 :UInt64;
}

struct Sample {
  atMs @0 :UInt64;
  pending @1 :UInt64;
  held @2 :UInt64;
  running @3 :UInt64;
  millicpus @4 :UInt64;
  usedMillicpus @5 :UInt64;
  memoryBytes @6 :UInt64;
  usedMemoryBytes @7 :UInt64;
  gpus @8 :UInt64;
  usedGpus @9 :UInt64;
  started @10 :UInt64;   # First starts since the previous sample,
  waitedMs @11 :UInt64;  # and how long those jobs had waited in all.
}

struct Trend {
  samples @0 :List(Sample);  # Evenly spaced, and the last is now.
}

struct CallerView {
  user @0 :Text;
  role @1 :Access.Role;
  token @2 :Text;         # Its id.
  expiresMs @3 :UInt64;   # Zero means never.
  queues @4 :List(Text);  # Those that they operate.
}

struct SetLogLevel {
  level @0 :UInt32;  # 10 debug, 20 info, 30 warning, 40 error.
  name @1 :Text;     # Of the one controller that is meant. Empty means all.
}

struct SetWorkersLogLevel {
  level @0 :UInt32;
  hosts @1 :Text;  # A name, a glob, a host group or `all`.
}
