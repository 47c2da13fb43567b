# Host providers, and the hosts that they are asked for.

@0xf55f759366cec191;

using Common = import "common.capnp";
using Sessions = import "sessions.capnp";
using Values = import "values.capnp";

struct Template {
  # A kind of host, as its worker will describe it.
  name @0 :Text;
  cpus @1 :UInt32;
  memoryBytes @2 :UInt64;
  gpus @3 :UInt32;
  labels @4 :List(Values.Label);
  taints @5 :List(Values.Label);
  resources @6 :List(Values.Amount);
  user @7 :Text;  # Whom its worker runs as, unless that is root.
}

struct Supply {
  templates @0 :List(Template);  # The first that suits a job is asked for.
  minimum @1 :UInt32;            # Made up with the first template.
  maximum @2 :UInt32 = 1;
  idleMs @3 :UInt64 = 600000;    # How long a host may have nothing to do.
  joinMs @4 :UInt64 = 600000;    # How long it may take to join, or be unavailable.
}

struct Provider {
  name @0 :Text;
  supply @1 :Supply;
  failures @2 :UInt32;     # In a row.
  notBeforeMs @3 :UInt64;  # It is asked for no host until then.
  problem @4 :Text;
}

struct ProvidedHost {
  name @0 :Text;
  provider @1 :Text;
  template @2 :Text;
  phase @3 :UInt32;  # 0 wanted, 1 starting, 2 joined, 3 unwanted, 4 returned.
  sinceMs @4 :UInt64;
}

struct DescribeSupply {
  # Answered by `Done`.
  session @0 :Sessions.SessionId;
  supply @1 :Supply;
  request @2 :Common.RequestId;
}

struct ReportHost {
  # Answered by `Done`. It says how a request for a host, or its return, has gone.
  session @0 :Sessions.SessionId;
  host @1 :Text;
  isReturn @2 :Bool;
  problem @3 :Text;
  request @4 :Common.RequestId;
}

struct ProviderView {
  provider @0 :Provider;
  isConnected @1 :Bool;
  hosts @2 :List(ProvidedHost);
}

struct ListProviders {
  # Answered by a `ProviderPage` in order of name.
  name @0 :Text;
  after @1 :Text;  # The previous page's `next`.
}

struct ProviderPage {
  providers @0 :List(ProviderView);
  next @1 :Text;
}
