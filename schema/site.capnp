# Opening and closing hosts and queues, and how the cluster is shared.

@0xfac5c97f6e154e95;

using Common = import "common.capnp";
using Values = import "values.capnp";

struct ControlHosts {
  gate @0 :UInt32;   # 0 open, 1 close, 2 drain.
  hosts @1 :Text;    # A name, a glob, a host group's name or `all`.
  reason @2 :Text;
  requeue @3 :Bool;  # With a drain: stop its jobs, and run them again elsewhere.
  request @4 :Common.RequestId;
}

struct HostsControlled {
  count @0 :UInt32;
}

struct ControlQueue {
  action @0 :UInt32;  # 0 open, 1 close, 2 activate, 3 inactivate.
  queue @1 :Text;
  reason @2 :Text;
  request @3 :Common.RequestId;
}

struct Sharing {
  resources @0 :List(Values.ResourceView);  # The shared ones that jobs can claim.
  values @1 :List(Values.Reading);          # The other shared ones, as NAME or NAME/INSTANCE.
  limits @2 :List(LimitView);               # The fullest first.
  shares @3 :List(ShareView);               # By rank.
}

struct LimitView {
  name @0 :Text;
  scope @1 :Text;     # Such as "user alice, host w1". Empty for a limit in total.
  resource @2 :Text;  # `cpu` counts thousandths, and `mem` bytes.
  used @3 :UInt64;
  allowed @4 :UInt64;
}

struct ShareView {
  name @0 :Text;         # Of a user, a user group or a project.
  weight @1 :Float64;
  pastCpuMs @2 :UInt64;  # Decayed.
  runningMillicpus @3 :UInt64;
  rank @4 :UInt32;       # 1 goes first.
}

struct Maintenance {
  startMs @0 :UInt64;
  endMs @1 :UInt64;        # Zero means until an operator ends it.
  user @2 :Text;
  reason @3 :Text;
  requeue @4 :Bool;        # At the start, batch jobs are stopped and run again elsewhere.
  hasBegun @5 :Bool;
  earlierGate @6 :UInt32;  # 0 open, 1 closed, 2 draining.
  earlierReason @7 :Text;
  inverseOffers @8 :List(InverseOffer);
}

struct InverseOffer {
  # A session was asked to give back what it has on the host.
  session @0 :UInt64;
  name @1 :Text;
  consent @2 :UInt32;  # 0 unanswered, 1 accepted, 2 declined.
}

struct ScheduleMaintenance {
  # Answered by `HostsControlled`. It replaces any maintenance that the hosts have.

  hosts @0 :Text;
  startMs @1 :UInt64;     # Zero means now.
  endMs @2 :UInt64;       # With neither this
  durationMs @3 :UInt64;  # nor this, it lasts until it is ended.
  reason @4 :Text;
  requeue @5 :Bool;
  request @6 :Common.RequestId;
}

struct EndMaintenance {
  # Answered by `HostsControlled`. It also calls off one that has not begun.

  hosts @0 :Text;
  request @1 :Common.RequestId;
}
