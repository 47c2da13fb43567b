# What a job runs in: the files that are fetched for it, and its container.

@0xc4b8a5a2a42e2bac;

using Values = import "values.capnp";

struct Fetch {
  url @0 :Text;       # `file:`, `http:` or `https:`.
  checksum @1 :Text;  # `ALGORITHM:HEX`, such as `sha256:9f86...`.
  # Within the job's directory. Empty means the URL's last part, or `.` to extract.
  to @2 :Text;
  extract @3 :Bool;
  executable @4 :Bool;
  cache @5 :Bool;
}

struct Volume {
  source @0 :Data;  # On the host.
  target @1 :Data;  # In the container.
  writable @2 :Bool;
}

struct Container {
  image @0 :Text;
  launcher @1 :Text;                  # Empty means the site's default.
  volumes @2 :List(Volume);
  parameters @3 :List(Values.Label);  # For the runtime, of those that the site allows.
}
