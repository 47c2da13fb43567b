# What an external scheduler sends in a session that it has opened.

@0xfc36a7fac201712c;

using Sessions = import "sessions.capnp";
using Values = import "values.capnp";

struct Dispatch {
  jobId @0 :UInt64;
  hosts @1 :List(Values.Amount);  # Each with its number of tasks. The job's own process is first.
}

struct DispatchJobs {
  # Answered by `Dispatched`. To repeat one that took effect changes nothing.
  dispatches @0 :List(Dispatch);
  session @1 :Sessions.SessionId;
}

struct Dispatched {
  problems @0 :List(Text);  # In the order of the dispatches. Empty for each that started.
}

struct GivenReason {
  jobId @0 :UInt64;
  cause @1 :UInt32 = 26;  # docs/protocol.md has the numbers.
  text @2 :Text;
}

struct SetReasons {
  # Answered by `Done`. They are not logged, so a new primary has none.
  reasons @0 :List(GivenReason);
  cleared @1 :List(UInt64);
  session @2 :Sessions.SessionId;
}
