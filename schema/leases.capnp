# Executors' nodes, and their leases of jobs.

@0xb57154529a7ef7e2;

using Attempts = import "attempts.capnp";
using Common = import "common.capnp";
using Jobs = import "jobs.capnp";
using Sessions = import "sessions.capnp";
using Values = import "values.capnp";

struct Node {
  name @0 :Text;
  allocatable @1 :List(Values.Amount);  # As the ledger names them, and in its units.
  available @2 :List(Values.Amount);    # Of those. One that is left out is all available.
  labels @3 :List(Values.Label);
  taints @4 :List(Values.Label);
}

struct DescribeSite {
  # Answered by `Done`. It replaces the executor's last report. A new primary needs one.
  session @0 :Sessions.SessionId;
  pool @1 :Text;
  nodes @2 :List(Node);
  smallest @3 :List(Values.Amount);  # It takes no job that asks for less.
  held @4 :List(Sessions.QueueHolding);
}

struct LeaseJobs {
  # Answered by `LeaseList`, once there is a lease that is not in `held` or `waitMs` is over.
  session @0 :Sessions.SessionId;
  held @1 :List(Attempts.AttemptId);
  waitMs @2 :UInt64;
}

struct Lease {
  attempt @0 :Attempts.AttemptId;
  node @1 :Text;
  user @2 :Text;
  spec @3 :Jobs.JobSpec;  # With its script and environment.
}

struct LeaseList {
  leases @0 :List(Lease);
}

struct RenewLeases {
  # Answered by `Renewal`.
  session @0 :Sessions.SessionId;
  held @1 :List(Attempts.AttemptId);
}

struct Renewal {
  # No lease expires until this long after the request was sent.
  leaseMs @0 :UInt64;
  # Cancelled, preempted or fenced. Stop, and then return each.
  stop @1 :List(Attempts.AttemptId);
  suspend @2 :List(Attempts.AttemptId);  # All that should be suspended now.
}

struct LeaseEnd {
  attempt @0 :Attempts.AttemptId;
  isReturned @1 :Bool;           # Without a result, so the job waits again.
  exitCode @2 :Int32;
  detail @3 :Text;
  avoid @4 :List(Values.Label);  # For a returned job: hosts that have any of these.
}

struct EndLeases {
  # Answered by `LeasesEnded`.
  session @0 :Sessions.SessionId;
  ends @1 :List(LeaseEnd);
  request @2 :Common.RequestId;
}

struct LeasesEnded {
  fenced @0 :List(Attempts.AttemptId);  # Their results were not taken.
}
