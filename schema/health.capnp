# A worker checks that a job serves, and tells the primary whenever its verdict changes.

@0xf1b28f923a6e655c;

struct HealthCheck {
  # A command, or else a request to a port.

  command @0 :List(Data);
  port @1 :Text;               # One of the job's named ports.
  # For an HTTP GET. Without one, the port only has to accept a connection.
  path @2 :Text;
  intervalMs @3 :UInt64 = 5000;
  timeoutMs @4 :UInt64 = 2000;
  failures @5 :UInt32 = 3;     # In a row, until it is unhealthy.
  graceMs @6 :UInt64 = 60000;  # Until then, failures count only once a check has passed.
}

struct CheckHealth {
  # From the primary, unanswered: check the attempt while it runs. Each connection repeats it.

  term @0 :UInt64;
  jobId @1 :UInt64;
  number @2 :UInt32;
  user @3 :Text;
  check @4 :HealthCheck;  # With its placeholders filled in.
  port @5 :UInt32;
}

struct ReportHealth {
  # Answered by `Done` once committed. An unhealthy attempt is then stopped.

  jobId @0 :UInt64;
  number @1 :UInt32;
  healthy @2 :Bool;
  problem @3 :Text;
}
