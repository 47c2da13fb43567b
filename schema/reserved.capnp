# Structs of the base protocol that nothing writes. Every field here is Reserved.

@0x9f62c1d4e7a8b035;

using Reports = import "reports.capnp";

struct JobExit {
  jobId @0 :UInt64;
  exitCode @1 :Int32;
}

struct JobCheckpointed {
  jobId @0 :UInt64;
  detail @1 :Text;
}

struct SchedulerJobUsage {
  jobId @0 :UInt64;
  amounts @1 :List(Reports.UsedAmount);
}

struct Ranks {
  hosts @0 :List(HostRanks);
}

struct HostRanks {
  host @0 :Text;
  count @1 :UInt32;
}

struct PeerWelcome {
  committedLsn @0 :UInt64;
  needsSnapshot @1 :Bool;
  configVersion @2 :UInt64;
}

struct Ballot {
  term @0 :UInt64;
  granted @1 :Bool;
  configVersion @2 :UInt64;
  lastLsn @3 :UInt64;
}

struct PeerState {
  appliedLsn @0 :UInt64;
  configVersion @1 :UInt64;
}

struct Appended {
  term @0 :UInt64;
  lsn @1 :UInt64;
  accepted @2 :Bool;
}
