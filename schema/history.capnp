# Finished jobs, for longer than the cluster's state holds them.

@0x904144a329ff5000;

using Control = import "control.capnp";
using Views = import "views.capnp";

struct ListHistory {
  filter @0 :Control.JobFilter;
  sinceMs @1 :Int64;  # Of when they finished.
  untilMs @2 :Int64;  # Zero means no end.
  array @3 :UInt64;   # If given, this array's elements are listed, in order of index.
  cursor @4 :Data;    # The previous page's `next`.
  limit @5 :UInt32;   # Zero means the largest page.
}

struct HistoryPage {
  jobs @0 :List(Views.JobView);  # The latest to finish first.
  next @1 :Data;                 # Empty on the last page.
  warning @2 :Text;              # Set if some of the history may be missing.
}

enum UsagePeriod {
  none @0;
  day @1;
  week @2;
  month @3;
  year @4;
}

struct SummariseUsage {
  filter @0 :Control.JobFilter;
  sinceMs @1 :Int64;
  untilMs @2 :Int64;
  byUser @3 :Bool;
  byProject @4 :Bool;
  byQueue @5 :Bool;
  period @6 :UsagePeriod;
  timeZone @7 :Text = "UTC";  # In which periods begin.
}

struct UsageReport {
  rows @0 :List(UsageRow);
  warning @1 :Text;
  nextMs @2 :Int64;  # If not zero, it ends there: ask again with this as `sinceMs`, and add up.
}

struct UsageRow {
  period @0 :Text;  # Its first day, such as 2026-03-01. What is not grouped by is empty.
  user @1 :Text;
  project @2 :Text;
  queue @3 :Text;
  jobs @4 :UInt64;  # An array's elements count, and the array does not.
  succeeded @5 :UInt64;
  runMs @6 :UInt64;
  waitMs @7 :UInt64;
  claimedCpuMs @8 :UInt64;
  usedCpuMs @9 :UInt64;
  claimedGpuMs @10 :UInt64;
  peakMemoryBytes @11 :UInt64;
}

struct FetchHistory {
  # From a controller whose history has a gap, to a peer.

  afterLsn @0 :UInt64;
  throughLsn @1 :UInt64;  # Zero asks for no rows, only for what the peer holds.
  cursor @2 :Data;
  ticket @3 :UInt64;      # The answer repeats it.
}

struct HistoryRows {
  # The peer has every row from after `afterLsn` through `throughLsn`. These are some.

  afterLsn @0 :UInt64;
  throughLsn @1 :UInt64;  # Zero if none were asked for, or it can't give them.
  rows @2 :Data;          # MessagePack.
  next @3 :Data;          # Empty once all have been sent.
  ticket @4 :UInt64;
  held @5 :List(UInt64);  # All that it has, as pairs of such LSNs.
}
