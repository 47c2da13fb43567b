# Parts that many messages share.

@0x8378fa11947a2d7e;

struct RequestId {
  # Names one write, so that sending it again is harmless.

  client @0 :UInt64;      # Random, and not zero.
  sequence @1 :UInt64;    # From 1.
  beganLsn @2 :UInt64;    # An LSN that some controller had applied before the client's first write.
  oldestOpen @3 :UInt64;  # The lowest sequence whose answer the client still waits for.
}

struct Refusal {
  # The refusal of one item among several. `Reply` itself carries the refusal of a whole request.

  status @0 :Int32;
  message @1 :Text;
  redirect @2 :Text;  # host:port
}
