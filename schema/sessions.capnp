# Other schedulers' sessions, and the notices that they are sent.

@0x93aef1cb4b6f8601;

using Common = import "common.capnp";
using Values = import "values.capnp";

struct SessionId {
  id @0 :UInt64;
  instance @1 :UInt32;  # From 1. Opening a session again displaces the instance before.
}

struct Terms {
  # What a session asks for. The fields after `failoverMs` are for some kinds only.
  kind @0 :UInt32;        # 0 holder, 1 watcher, 2 framework, 3 executor, 4 scheduler, 5 provider.
  name @1 :Text;
  failoverMs @2 :UInt64;  # How long it may be silent. For an executor, also the length of a lease.
  host @3 :Text;          # A watcher's.
  role @4 :Text;          # A framework's, like the rest. Empty means its user's name.
  queue @5 :Text;
  project @6 :Text;
  revocable @7 :Bool;
  tolerations @8 :List(Values.Label);
}

struct Session {
  id @0 :UInt64;
  instance @1 :UInt32;
  user @2 :Text;
  terms @3 :Terms;
  openedMs @4 :UInt64;
  isSuppressed @5 :Bool;
  # It let an offer time out. Until it answers one, it gets only what no job wants.
  isIdle @6 :Bool;
  capacity @7 :List(Values.Amount);  # What a watcher was last told,
  free @8 :List(Values.Amount);
  pausedUntilMs @9 :UInt64;  # Until then, too, it gets only what no job wants.
}

struct SessionNotice {
  # It repeats until it is acknowledged. Each kind uses the fields that it needs.
  kind @0 :UInt32;                  # docs/protocol.md has the numbers.
  number @1 :UInt64;                # From 1, rising within a session.
  atMs @2 :UInt64;
  id @3 :UInt64;                    # Of the reservation or the offer.
  name @4 :Text;                    # Of the resource, the task or the host's template.
  jobId @5 :UInt64;
  host @6 :Text;
  text @7 :Text;
  amounts @8 :List(Values.Amount);  # As the ledger names them, and in its units.
  free @9 :List(Values.Amount);     # CAPACITY: of `amounts`.
  # STATUS: a job state, or zero for a task that the cluster does not know.
  state @10 :UInt32;
  exitCode @11 :Int32 = -1;
  data @12 :Data;
  isReserved @13 :Bool;             # OFFER: it is of what the role has reserved.
  volumes @14 :List(Text);          # OFFER: the framework's on that host that no task uses.
  labels @15 :List(Values.Label);   # OFFER: the host's.
  startMs @16 :UInt64;              # Of the host's maintenance.
  endMs @17 :UInt64;                # Of an offer, or else of that maintenance.
}

struct OpenSession {
  # Answered by `SessionId`. A session of that kind and name goes on, as a new instance.
  terms @0 :Terms;
  request @1 :Common.RequestId;
}

struct ControlSession {
  # Answered by `Done`.
  session @0 :SessionId;
  # 0 close, 1 suppress, 2 revive, 3 reconcile, 4 kill, 5 accept maintenance, 6 decline maintenance.
  action @1 :UInt32;
  names @2 :List(Text);
  request @3 :Common.RequestId;
}

struct PollSession {
  # A heartbeat. Answered by `SessionNotices`, once there is one or `waitMs` has passed.
  session @0 :SessionId;
  jobId @1 :UInt64;         # In place of a session: a task reads its messages.
  acknowledged @2 :UInt64;  # Notices up to this number are dropped.
  waitMs @3 :UInt64;
}

struct SessionNotices {
  notices @0 :List(SessionNotice);
}

struct SendMessage {
  # Answered by `Done`. From a framework to its task, or with `jobId` the other way.
  data @0 :Data;
  session @1 :SessionId;
  task @2 :Text;
  jobId @3 :UInt64;
  request @4 :Common.RequestId;
}

struct QueueHolding {
  queue @0 :Text;
  amounts @1 :List(Values.Amount);
}

struct SessionView {
  session @0 :Session;
  isConnected @1 :Bool;             # This primary has lately heard from it.
  amounts @2 :List(Values.Amount);  # Of its resources, tasks, offers or leases.
  jobs @3 :UInt32;
  offers @4 :UInt32;
  unacknowledged @5 :UInt32;
  queues @6 :List(Text);            # Those that a scheduler has.
  reported @7 :List(QueueHolding);  # What an executor says that it holds.
}

struct ListSessions {
  # Answered by a `SessionPage` in order of id.
  after @0 :UInt64;  # The previous page's `next`.
}

struct SessionPage {
  sessions @0 :List(SessionView);
  next @1 :UInt64;
}
