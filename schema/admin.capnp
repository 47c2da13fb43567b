# What admins ask of the cluster itself: its members, its snapshots and its backups.

@0xe3c1a7d2946b05f8;

using Common = import "common.capnp";

struct AddMember {
  name @0 :Text;
  address @1 :Text;  # host:port
}

struct RemoveMember {
  name @0 :Text;
}

struct TransferPrimary {
  name @0 :Text;
}

struct TakeSnapshot {}

struct SnapshotTaken {
  lsn @0 :UInt64;
  size @1 :UInt64;
}

struct TakeDigest {}

struct Digest {
  lsn @0 :UInt64;
  digest @1 :Text;  # SHA-256, in hexadecimal.
}

struct ReconcileWorkers {
  name @0 :Text;  # Empty means all.
}

struct PruneJobs {
  olderThanMs @0 :UInt64;
}

struct Counted {
  count @0 :UInt64;
}

struct CreateBackup {}

struct ListBackups {}

struct BackupInfo {
  id @0 :Text;
  clusterName @1 :Text;
  clusterId @2 :Text;
  history @3 :UInt64;  # Tells one founding of a cluster from another.
  lsn @4 :UInt64;
  createdMs @5 :UInt64;
  jobs @6 :UInt64;
}

struct BackupFile {
  info @0 :BackupInfo;
  size @1 :UInt64;
}

struct Staging {
  backup @0 :BackupInfo;
  blocks @1 :UInt64;
  isComplete @2 :Bool;
  dropped @3 :UInt64;
}

struct BackupList {
  backups @0 :List(BackupFile);  # Oldest first.
  staging @1 :Staging;           # Null if nothing is staged.
}

struct ReadBackup {
  id @0 :Text;
  offset @1 :UInt64;
}

struct BackupBytes {
  data @0 :Data;  # Empty at the end of the file.
}

struct Restore {
  step @0 :UInt32;         # 0 begin, 1 add a block, 2 drop jobs, 3 commit, 4 abort.
  backup @1 :BackupInfo;   # To begin, and with each block. A commit checks its `id`, if given.
  position @2 :UInt64;     # Of the block, from 0.
  block @3 :Data;          # One of the file's, after its first. An empty one ends the backup.
  jobIds @4 :List(UInt64);
  newCluster @5 :Bool;     # Confirms a commit of another cluster's backup.
  request @6 :Common.RequestId;
}

struct RestoreState {
  backup @0 :BackupInfo;
  jobs @1 :UInt64;
  held @2 :UInt64;
  dropped @3 :UInt64;
  nextJobId @4 :UInt64;
}
