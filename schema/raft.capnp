# What controllers say to each other. The link tells the receiver who sent each message.
#
# `history` tells apart logs that do not descend from the same first entry.

@0xce621b28a0789bc7;

struct PeerHello {
  name @0 :Text;
  key @1 :Data;              # Reserved. A certificate proves a controller, never a key.
  appliedLsn @2 :UInt64;     # Reserved.
  configVersion @3 :UInt64;  # Reserved.
  incarnation @4 :UInt64;
  address @5 :Text;
  stateVersion @6 :UInt32;   # The highest that it supports.
  awaitsRestore @7 :Bool;  # It was started to found a cluster that will be seeded.
}

struct Append {
  # Entries that follow (`previousLsn`, `previousTerm`). Without entries, a heartbeat.

  singleLsn @0 :UInt64;        # Reserved.
  singleKind @1 :UInt8;        # Reserved.
  entries @2 :Data;            # A MessagePack array of [term, lsn, kind, payload]. Empty for none.
  entryList @3 :List(Append);  # Reserved.
  singleTerm @4 :UInt64;       # Reserved.
  previousLsn @5 :UInt64;
  previousTerm @6 :UInt64;
  commitLsn @7 :UInt64;
  term @8 :UInt64;
  history @9 :UInt64;
  round @10 :UInt64;           # The primary's counter, which the reply repeats to confirm reads.
  matchedLsn @11 :UInt64;      # What the receiver has acknowledged in this term,
  incarnation @12 :UInt64;     # and under which incarnation.
}

struct AppendReply {
  term @0 :UInt64;
  lsn @1 :UInt64;        # Accepted: the end of the synced, matching prefix. Else: `previousLsn`.
  accepted @2 :Bool;
  round @3 :UInt64;
  hintLsn @4 :UInt64;    # If not accepted: the last entry that may still match.
  hintTerm @5 :UInt64;
  droppedTail @6 :Bool;  # Recovery dropped entries that it had acknowledged.
  isStuck @7 :Bool;  # Its disk is full or hangs.
}

struct Vote {
  # Asks for a vote or a pre-vote, as the opcode says.

  term @0 :UInt64;
  candidate @1 :Text;        # Reserved.
  configVersion @2 :UInt64;  # Reserved.
  lastLsn @3 :UInt64;
  lastTerm @4 :UInt64;
  lastIndex @5 :UInt64;      # Reserved. An entry's index is its LSN.
  history @6 :UInt64;
}

struct VoteReply {
  term @0 :UInt64;
  granted @1 :Bool;
}

struct TakeOver {
  # The primary asks a voter that has its whole log to stand for election now.

  term @0 :UInt64;
  history @1 :UInt64;
}

struct SnapshotChunk {
  lsn @0 :UInt64;
  data @1 :Data;
  index @2 :UInt32;     # Reserved.
  offset @3 :UInt64;
  size @4 :UInt64;      # Of the whole snapshot.
  last @5 :Bool;        # Reserved.
  term @6 :UInt64;
  history @7 :UInt64;
  lastTerm @8 :UInt64;  # Of the entry at `lsn`.
}

struct SnapshotChunkReply {
  term @0 :UInt64;
  lsn @1 :UInt64;
  nextOffset @2 :UInt64;
  inOrder @3 :Bool;  # False asks the primary to go on from `nextOffset`.
}

struct Survey {
  # The first founder asks whether the receiver has ever held an entry.

  round @0 :UInt64;
}

struct SurveyReply {
  term @0 :UInt64;
  round @1 :UInt64;
  empty @2 :Bool;
}
