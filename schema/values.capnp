# Named values: labels, amounts and readings.

@0xe73b6ed1a8179b77;

struct Label {
  # Also a taint or a toleration.

  name @0 :Text;
  value @1 :Text;
}

struct Amount {
  name @0 :Text;
  amount @1 :Int64;
}

struct Reading {
  name @0 :Text;
  number @1 :Float64;  # A boolean is 1 or 0.
  text @2 :Text;
  isText @3 :Bool;
}

struct Value {
  # The base protocol's form of a reading's value. XCE writes only `text` and `real`.

  union {
    signed32 @0 :Int32;
    unsigned32 @1 :UInt32;
    signed64 @2 :Int64;
    unsigned64 @3 :UInt64;
    text @4 :Text;
    real @5 :Float64;
    boolean @6 :Bool;
  }
}

struct NamedValue {
  name @0 :Text;
  value @1 :Value;
}

struct ResourceView {
  name @0 :Text;
  capacity @1 :Int64;  # For one with a script, the latest reading.
  used @2 :Int64;
  instance @3 :Text;
}
