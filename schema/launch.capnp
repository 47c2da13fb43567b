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

struct FetchLimits {
  maxBytes @0 :UInt64 = 10737418240;   # Of one file, and of all that an archive holds.
  timeoutMs @1 :UInt64 = 1800000;      # For each file.
  cacheBytes @2 :UInt64 = 2147483648;  # On each worker, for all users together.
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

struct Launcher {
  # A `[launchers.NAME]` table of `cluster.toml`. It has either `runtime` or `command`.

  name @0 :Text;
  default @1 :Bool;
  runtime @2 :Text;           # `apptainer` or `podman`.
  program @3 :Text;           # Empty means the runtime's name.
  options @4 :List(Text);
  command @5 :List(Text);     # This and the next three are words with placeholders.
  mount @6 :List(Text);
  mountWritable @7 :List(Text);
  cleanUp @8 :List(Text);
  parameters @9 :List(Text);  # Those that jobs may give: `NAME` or `NAME=GLOB`.
  # The directories that jobs may mount from: read-only, and either way. With neither, any.
  volumes @10 :List(Text);
  writableVolumes @11 :List(Text);
}
