# Quotas, and what each owner holds.

@0xdd0a66412cc7e35e;

using Common = import "common.capnp";

struct Quota {
  # What an owner's preferred jobs may hold together on shared hosts.

  owner @0 :Text;
  millicpus @1 :Int64 = -1;
  memoryBytes @2 :Int64 = -1;
  gpus @3 :Int64 = -1;
}

struct TierUse {
  tier @0 :UInt32;  # 0 preemptible, 1 preferred, 2 revocable.
  dedicated @1 :Bool;
  jobs @2 :UInt32;
  millicpus @3 :UInt64;
  memoryBytes @4 :UInt64;
  gpus @5 :UInt32;
}

struct OwnerView {
  owner @0 :Text;
  quota @1 :Quota;
  use @2 :List(TierUse);  # Of the jobs that hold resources.
  services @3 :UInt32;
  instances @4 :UInt32;
  cronEntries @5 :UInt32;
}

struct ChangeQuota {
  # Answered by `Done`. It replaces the owner's whole quota.

  owner @0 :Text;
  millicpus @1 :Int64 = -1;
  memoryBytes @2 :Int64 = -1;
  gpus @3 :Int64 = -1;
  remove @4 :Bool;
  request @5 :Common.RequestId;
}

struct ListOwners {
  # Answered by an `OwnerPage` of those with a quota, a placed job, a service or a cron entry.

  owner @0 :Text;  # If given, only that one, even if it has nothing.
  after @1 :Text;  # The previous page's `next`.
}

struct OwnerPage {
  owners @0 :List(OwnerView);
  next @1 :Text;
}
