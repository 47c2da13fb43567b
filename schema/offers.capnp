# Offers to frameworks, their roles, and what those keep on hosts.

@0xec7c877181e76aa8;

using Common = import "common.capnp";
using Jobs = import "jobs.capnp";
using Sessions = import "sessions.capnp";
using Values = import "values.capnp";

struct Loan {
  id @0 :UInt64;
  kind @1 :UInt32;                  # 0 offer, 1 cached, 2 reserved, 3 volume.
  host @2 :Text;
  amounts @3 :List(Values.Amount);  # As the ledger names them, and in its units.
  user @4 :Text;
  queue @5 :Text;
  project @6 :Text;
  session @7 :UInt64;
  role @8 :Text;
  name @9 :Text;                    # A volume's.
  sinceMs @10 :UInt64;
  untilMs @11 :UInt64;
  gpus @12 :List(UInt32);           # Those that a role has reserved.
  isReserved @13 :Bool;             # An offer of what its role has reserved.
  # An offer that went ahead of waiting jobs, so none takes it back.
  isFirm @14 :Bool;
  isDoomed @15 :Bool;               # A volume that its worker has yet to delete.
}

struct FrameworkRole {
  name @0 :Text;
  weight @1 :Float64 = 1;
  guarantee @2 :List(Values.Amount);
  users @3 :List(Text);  # Names, globs and groups, beside the user of the role's name.
}

struct OfferStep {
  kind @0 :UInt32;         # 0 launch, 1 reserve, 2 unreserve, 3 create volume, 4 destroy volume.
  name @1 :Text;           # Of the task or the volume.
  amounts @2 :List(Values.Amount);
  spec @3 :Jobs.JobSpec;
  isReserved @4 :Bool;     # LAUNCH: on what the role has reserved.
  volumes @5 :List(Text);  # LAUNCH
}

struct AnswerOffers {
  # Answered by `OfferResults`. With no steps, it declines. What is left over goes back.
  session @0 :Sessions.SessionId;
  offers @1 :List(UInt64);  # With steps, all on one host.
  steps @2 :List(OfferStep);
  filterMs @3 :UInt64;      # How long their hosts are not offered to it again.
  request @4 :Common.RequestId;
}

struct StepResult {
  jobId @0 :UInt64;
  problem @1 :Text;  # If given, that step did nothing.
}

struct OfferResults {
  results @0 :List(StepResult);
}

struct ChangeRole {
  # Answered by `Done`. It replaces the whole role.
  role @0 :FrameworkRole;
  remove @1 :Bool;
  request @2 :Common.RequestId;
}

struct ActForRole {
  # Answered by `Done`. An operator takes any step but a launch, without an offer.
  role @0 :Text;
  host @1 :Text;
  step @2 :OfferStep;
  user @3 :Text;  # Who is charged, and owns a volume. Empty means the role's name.
  request @4 :Common.RequestId;
}

struct RoleView {
  role @0 :FrameworkRole;
  frameworks @1 :UInt32;
  amounts @2 :List(Values.Amount);  # Of its tasks, offers and reservations.
  share @3 :Float64;                # Of the resource of which it has the largest part, from 0 to 1.
}

struct RoleList {
  roles @0 :List(RoleView);
}

struct ListLoans {
  # Answered by a `LoanPage` in order of id.
  after @0 :UInt64;  # The previous page's `next`.
}

struct LoanPage {
  loans @0 :List(Loan);
  next @1 :UInt64;
}
