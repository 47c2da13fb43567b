# Reserving resources, and giving them back.

@0xa65f72194736d01d;

using Common = import "common.capnp";
using Sessions = import "sessions.capnp";
using Values = import "values.capnp";

struct Wanted {
  # One resource, on one host.
  millicpus @0 :UInt64 = 1000;
  memoryBytes @1 :UInt64;
  gpus @2 :UInt32;
  host @3 :Text;      # Empty means any.
  isStrict @4 :Bool;  # It must have that host, and does not just prefer it.
  name @5 :Text;      # Unique in the reservation. Empty means its number there.
}

struct Ask {
  # One request that was granted a place in the line, kept to know a repeat of it.
  key @0 :Text;
  fingerprint @1 :UInt64;
}

struct Reservation {
  id @0 :UInt64;
  user @1 :Text;
  queue @2 :Text;
  session @3 :UInt64;        # Zero for one that only its time limit ends.
  key @4 :Text;
  project @5 :Text;
  tier @6 :UInt32;           # 0 preemptible, 1 preferred, 2 revocable.
  priority @7 :Int64;
  tolerations @8 :List(Values.Label);
  createdMs @9 :UInt64;
  beginMs @10 :UInt64;
  ttlMs @11 :UInt64;         # Zero means as long as its queue allows.
  jobIds @12 :List(UInt64);  # Its placeholders, until they are forgotten.
  count @13 :UInt32;         # How many it has ever had.
  asks @14 :List(Ask);
  # If given, all its resources are on their way back, docs/protocol.md has the numbers.
  ending @15 :UInt32;
  why @16 :Text;
  caches @17 :Bool;          # perhaps to the cache.
}

struct Reserve {
  # Answered by `Reserved`. With `reservation` it expands that one, whose terms hold.
  resources @0 :List(Wanted);
  session @1 :Sessions.SessionId;
  reservation @2 :UInt64;
  key @3 :Text;           # With it, a repeat changes nothing.
  isGang @4 :Bool = true;
  patienceMs @5 :UInt64;  # If given, what has waited so long is rejected.
  user @6 :Text;          # Only an operator may name another.
  queue @7 :Text;
  project @8 :Text;
  tier @9 :UInt32;        # 0 preemptible, 1 preferred, 2 revocable.
  priority @10 :Int64;
  tolerations @11 :List(Values.Label);
  beginMs @12 :UInt64;
  ttlMs @13 :UInt64;      # From each grant. Without a session, zero means an hour.
  request @14 :Common.RequestId;
}

struct Reserved {
  id @0 :UInt64;
}

struct RenewReservation {
  # Answered by `Done`. Its resources then last `ttlMs` from now.
  reservation @0 :UInt64;
  ttlMs @1 :UInt64;  # Zero means as before.
  request @2 :Common.RequestId;
}

struct ReleaseReservations {
  # Answered by `Released`. It takes one of `reservation`, `queue` and `holder`.
  reservation @0 :UInt64;
  resources @1 :List(Text);        # Only these of that reservation.
  queue @2 :Text;
  holder @3 :UInt64;               # A session's id.
  caches @4 :Bool = true;
  session @5 :Sessions.SessionId;  # The sender's, if it has one.
  request @6 :Common.RequestId;
}

struct EmptyCache {
  # Answered by `Released`.
  queue @0 :Text;  # Empty means all.
  request @1 :Common.RequestId;
}

struct Released {
  count @0 :UInt32;  # Of resources.
}

struct ReservedResource {
  wanted @0 :Wanted;    # With its name.
  jobId @1 :UInt64;
  standing @2 :UInt32;  # NONE while it waits. docs/protocol.md has the numbers.
  host @3 :Text;
  gpus @4 :List(UInt32);
  reason @5 :Text;
  untilMs @6 :UInt64;
}

struct ReservationView {
  reservation @0 :Reservation;  # Without `jobIds` and `asks`.
  resources @1 :List(ReservedResource);
  running @2 :UInt32;           # Jobs inside it.
  waiting @3 :UInt32;
}

struct ListReservations {
  # Answered by a `ReservationPage` in order of id.
  id @0 :UInt64;      # If given, only that one, with why it waits. While all of it is as
  waitMs @1 :UInt64;  # it was when asked, and some of it waits, the answer is held for this long.
  withEnded @2 :Bool;
  after @3 :UInt64;   # The previous page's `next`.
}

struct ReservationPage {
  reservations @0 :List(ReservationView);
  next @1 :UInt64;
}
