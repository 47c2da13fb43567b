# The cluster as a whole: its controllers, queues and configuration.

@0x95bfbd9d40c3071e;

using Admin = import "admin.capnp";
using Common = import "common.capnp";
using Settings = import "settings.capnp";
using Views = import "views.capnp";

struct ControllerStatus {
  # What one controller knows itself, whether or not it has a quorum.

  clusterName @0 :Text;
  primary @1 :Text;            # Empty when it knows of none.
  name @2 :Text;
  responderRole @3 :UInt8;     # 0 standby, 1 candidate, 2 primary, 3 learner.
  term @4 :UInt64;
  configVersion @5 :UInt64;
  configChecksum @6 :Text;
  committedConfigVersion @7 :UInt64;  # The same: only a committed configuration is applied.
  committedLsn @8 :UInt64;
  appliedLsn @9 :UInt64;
  fenced @10 :Bool;
  members @11 :List(Member);   # Itself included.
  memberCount @12 :UInt32;
  timeMs @13 :UInt64;          # Its wall clock.
  clusterId @14 :Text;
  fencedReason @15 :Text;
  release @16 :Text;
  stateVersion @17 :UInt32;    # The version in force in the cluster.
  snapshotLsn @18 :UInt64;
  slowSyncs @19 :UInt64;       # Since it started.
  digest @20 :Admin.Digest;    # Its answer to the latest `takeDigest`.
  longestStallMs @21 :UInt64;  # Since it started.
  expiries @22 :List(Expiry);  # What will soon expire, as far as it concerns the asker.
}

struct Expiry {
  what @0 :Text;
  atMs @1 :UInt64;
}

struct ControllerList {
  addresses @0 :List(Text);  # Each is host:port.
}

struct Member {
  name @0 :Text;
  host @1 :Text;  # An IPv6 address has no brackets.
  port @2 :UInt32;
  voter @3 :Bool;
}

struct ListQueues {
  stale @0 :Bool;
}

struct QueueList {
  clusterName @0 :Text;
  resources @1 :List(Settings.ResourceDefinition);  # Reserved.
  queues @2 :List(QueueView);                       # Highest priority first.
  workers @3 :List(Views.WorkerView);               # Reserved.
  stale @4 :Bool;
}

struct QueueView {
  # Only a scheduler is sent `flags`, and the fields from `acceptInterval` to `dispatchWindow`.

  name @0 :Text;
  flags @1 :UInt32;          # 1 for the default, plus 2 if it is this scheduler's.
  state @2 :UInt32;          # 1 if it is open, plus 2 if it is active.
  priority @3 :Int32;
  acceptInterval @4 :Int32;  # In seconds, rounded up, like `schedulingDelay`.
  schedulingDelay @5 :Int32;
  requirement @6 :Text;
  users @7 :Settings.MemberList;
  hosts @8 :Settings.MemberList;
  thresholds @9 :List(Settings.LoadThreshold);
  preExec @10 :Text;
  postExec @11 :Text;
  runWindow @12 :Settings.WeeklyWindow;
  dispatchWindow @13 :Settings.WeeklyWindow;
  default @14 :Bool;
  pending @15 :UInt64;
  held @16 :UInt64;
  running @17 :UInt64;       # Suspended and unknown jobs too: all that hold resources.
  open @18 :Bool = true;
  active @19 :Bool = true;   # Also false outside its windows.
  reason @20 :Text;          # Why it is closed or inactive.
  description @21 :Text;
  suspended @22 :UInt64;
  maxTimeMs @23 :UInt64;
}

struct ShowConfig {
  knownVersion @0 :UInt64;  # Reserved. The answer always holds the text.
}

struct ConfigText {
  unchanged @0 :Bool;  # Reserved.
  version @1 :UInt64;
  sha256 @2 :Data;
  text @3 :Data;       # TOML, in UTF-8.
  checksum @4 :Text;   # `sha256` in hexadecimal.
}

struct ApplyConfig {
  sha256 @0 :Data;  # Optional. If given, it must be that of `text`.
  text @1 :Data;    # TOML, in UTF-8.
  request @2 :Common.RequestId;
}

struct ConfigApplied {
  version @0 :UInt64;
  error @1 :Text;              # Reserved. A bad configuration gets a refusal.
  acknowledgements @2 :UInt32; # Reserved.
  checksum @3 :Text;
  changed @4 :Bool;            # False if this text was already in force.
}
