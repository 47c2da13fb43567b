# Submitting jobs, feeding their input and reading their output.

@0xd9581b2d7126c6dc;

using Common = import "common.capnp";
using Health = import "health.capnp";
using Launching = import "launch.capnp";
using Values = import "values.capnp";

enum OnPartition {
  # What becomes of a job whose worker is cut off from the controllers for long.

  replace @0;
  stop @1;
  wait @2;
}

struct JobSpec {
  # What to run and what it needs: a script, or else a program.

  arguments @0 :List(Data);      # The program first. With a script, only its arguments.
  script @1 :Data;
  environment @2 :Data;          # NAME=value entries, each ended by a NUL byte.
  directory @3 :Data;            # Absolute. Empty means the home directory on the worker.
  umask @4 :UInt32 = 18;         # Octal 022.
  output @5 :Data;               # Relative to `directory`. Empty means the worker's spool.
  error @6 :Data;
  name @7 :Text;
  queue @8 :Text;                # Empty means the default queue.
  project @9 :Text;
  priority @10 :Int64;
  millicpus @11 :UInt64 = 1000;  # For each task, like `memoryBytes`.
  memoryBytes @12 :UInt64;
  timeLimitMs @13 :UInt64;       # Zero means the queue's default, if it has one.
  retries @14 :UInt32;
  hold @15 :Bool;
  key @16 :Text;                 # The owner's idempotency key.
  onPartition @17 :OnPartition;
  origin @18 :Text;              # The host that it was submitted from, by the client's own word.
  extras @19 :JobExtras;         # Null if all of them have their defaults.
}

struct JobExtras {
  # What most jobs do without.

  gpus @0 :UInt32;                     # For each task.
  resources @1 :List(Values.Amount);   # A host's are for each task, shared ones for the job.
  require @2 :Text;                    # A resource requirement.
  tolerations @3 :List(Values.Label);  # One with no value tolerates every value.
  minimumTasks @4 :UInt32 = 1;
  maximumTasks @5 :UInt32 = 1;
  array @6 :List(IndexRange);          # They may overlap.
  arrayCap @7 :UInt32;                 # The most elements placed at once. Zero means all.
  after @8 :Text;                      # A dependency expression.
  beginMs @9 :Int64;
  jobSet @10 :Text;
  description @11 :Text;
  labels @12 :List(Values.Label);
  preExec @13 :Data;                   # For /bin/sh, like `postExec`.
  postExec @14 :Data;
  warningSignal @15 :UInt32;           # Plus 256 for the first process alone, 512 for tasks alone.
  warningMs @16 :UInt64;               # How long before the time limit that signal is sent.
  retryMemoryPercent @17 :UInt32;      # 200 doubles its memory after a memory kill.
  checkpointMethod @18 :Text;          # Empty means `signal`.
  input @19 :Input;
  partitionDelayMs @20 :UInt64;        # For `replace`. Zero means `transient_job_timeout`.
  tier @21 :UInt32;                    # 0 preemptible, 1 preferred, 2 revocable.
  dedicated @22 :Bool;                 # It runs only on hosts that are dedicated to its owner.
  constraints @23 :List(Constraint);
  ports @24 :List(Text);               # Names. Each gets a number on its first host.
  health @25 :Health.HealthCheck;
  fetch @26 :List(Launching.Fetch);
  container @27 :Launching.Container;
  reservation @28 :UInt64;             # It runs inside that one.
  remote @29 :Remote;
  overwrite @30 :UInt32;               # Empty first: 1 `output`, 2 `error`, 3 both.
  dialect @31 :UInt32;                 # It also gets the variables of: 1 LSF, 2 Slurm.
}

struct Remote {
  # What a job tells the executor that leases it. XCE gives none of it a meaning.
  namespace @0 :Text;
  annotations @1 :List(Values.Label);
  expose @2 :List(UInt32);  # Ports.
  spec @3 :Data;            # With it, a job needs no command, and then only an executor takes it.
}

struct IndexRange {
  first @0 :UInt32;
  last @1 :UInt32;
  step @2 :UInt32 = 1;
}

enum Input {
  none @0;
  pipe @1;
  terminal @2;  # It also takes both output streams, which are spooled as stdout.
}

struct Submit {
  # Holds either `spec` or the base protocol's `description`.

  jobId @0 :UInt64;      # Must be zero: the cluster chooses ids.
  arraySize @1 :UInt64;  # With `description`: above 1, an array with indexes from 1 to this.
  description @2 :JobDescription;
  spec @3 :JobSpec;
  request @4 :Common.RequestId;
}

struct JobDescription {
  # A job as text, in the base protocol's submits and listings.

  queue @0 :Text;
  user @1 :Text;            # Ignored in a submit: the token says who asks.
  minimumTasks @2 :UInt32;  # Zero means 1.
  maximumTasks @3 :UInt32;  # Zero means the minimum.
  name @4 :Text;
  project @5 :Text;
  userGroup @6 :Text;       # Reserved.
  comment @7 :Text;         # The spec's `description`.
  requirement @8 :Text;
  launch @9 :Launch;
}

struct Launch {
  home @0 :Text;           # What an empty or relative `directory` starts from.
  directory @1 :Text;
  user @2 :Text;           # Ignored: the token says who asks.
  cmdline @3 :Text;        # Run by /bin/sh.
  launcherData @4 :Text;   # The image of a container to run in.
  launcher @5 :Text;       # The launcher of that container. Empty means the site's default.
  queuePreExec @6 :Text;   # Reserved.
  queuePostExec @7 :Text;  # Reserved.
  preExec @8 :Text;
  postExec @9 :Text;
}

struct SubmitMany {
  # All are accepted, or none. No template has `array` or `after`.

  templates @0 :List(JobSpec);
  # MessagePack: for each job [template's position, [arguments], name, key, output, error]. These
  # replace the template's own. The name and the key are strings, and the other texts binary.
  variants @1 :Data;
  request @2 :Common.RequestId;
}

struct SubmittedMany {
  jobIds @0 :Data;          # MessagePack: an array, in the order of the variants.
  warnings @1 :List(Text);  # By template, as for its first job. Empty if none has one.
}

enum Stream {
  stdout @0;
  stderr @1;
}

struct ReadOutput {
  jobId @0 :UInt64;
  attempt @1 :UInt32;  # Zero means the latest.
  stream @2 :Stream;
  offset @3 :UInt64;
  waitMs @4 :UInt64;   # How long the answer may wait for bytes at `offset`.
  task @5 :UInt32;     # Zero means the job's own process.
}

struct Output {
  attempt @0 :UInt32;  # Zero if the job has had none.
  data @1 :Data;
  ended @2 :Bool;      # No byte will ever follow `data` in this attempt.
}

struct WriteInput {
  # Bytes before the worker's own offset are skipped, so it is harmless to send them again.

  jobId @0 :UInt64;
  attempt @1 :UInt32;
  offset @2 :UInt64;
  data @3 :Data;
  isEnd @4 :Bool;   # A pipe is closed after `data`, and a terminal hangs up.
  rows @5 :UInt32;  # If not zero, the terminal's new size.
  columns @6 :UInt32;
}

struct InputTaken {
  offset @0 :UInt64;  # Send on from here.
}

struct Constraint {
  # On a host's label. `host` is a label that every host has, with its name as the value.

  label @0 :Text;
  values @1 :List(Text);  # The host has one of these,
  negated @2 :Bool;       # or none of them.
  limit @3 :UInt32;       # In place of values: at most this many of a service's instances for each.
}
