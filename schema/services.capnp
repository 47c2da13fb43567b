# Services and their updates. A request names one as NAME, ENVIRONMENT/NAME or with OWNER/ first.

@0xc61bb61ec12bbe0a;

using Common = import "common.capnp";
using Jobs = import "jobs.capnp";
using Values = import "values.capnp";

struct ServiceRules {
  # What can change without a restart of any instance.

  # Instances that an update, a restart or a drain leaves serving.
  minimum @0 :Int64 = -1;
  stableMs @1 :UInt64 = 60000;         # An instance that ends sooner than this has flapped.
  firstDelayMs @2 :UInt64 = 1000;      # After a flap. It doubles with each in a row,
  longestDelayMs @3 :UInt64 = 300000;  # up to this.
  contact @4 :Text;
  metadata @5 :List(Values.Label);
  links @6 :List(Values.Label);        # Templates of URLs, which each instance fills in.
}

struct UpdateSettings {
  groupSize @0 :UInt32 = 1;
  # A whole group ends before the next begins. Otherwise the window slides.
  strict @1 :Bool;
  watchMs @2 :UInt64 = 10000;          # How long an instance must stay up to count as updated.
  startTimeoutMs @3 :UInt64 = 600000;  # How long it may take to come up.
  instanceFailures @4 :UInt32;         # Allowed for each instance, before it counts as failed.
  totalFailures @5 :UInt32;            # Failed instances that are allowed.
  rollback @6 :Bool = true;
  only @7 :List(UInt32);               # If given, other instances are left alone.
  pulseMs @8 :UInt64;                  # If given, it goes on only within this time of a pulse.
}

struct ServiceDefinition {
  # What a service's file says.

  name @0 :Text;
  job @1 :Jobs.JobSpec;
  environment @2 :Text = "prod";
  instances @3 :UInt32 = 1;
  rules @4 :ServiceRules;
  update @5 :UpdateSettings;
}

struct Step {
  # One instance's part in an update. In a rollback it goes from `after` to `before`.

  instance @0 :UInt32;
  before @1 :UInt32;  # A version, or zero if it is added,
  after @2 :UInt32;   # or removed.
  phase @3 :UInt32;   # 0 waiting, 1 working, 2 done, 3 failed.
  failures @4 :UInt32;
}

struct UpdateEvent {
  atMs @0 :UInt64;
  text @1 :Text;
  instance @2 :Int64 = -1;  # For an event of the whole update.
  user @3 :Text;            # Empty for the cluster itself.
  message @4 :Text;
}

struct ServiceUpdate {
  number @0 :UInt32;             # From 1, within its service.
  # 0 rolling forward, 1 rolled forward, 2 rolling back, 3 rolled back, 4 paused, 5 awaiting pulse,
  # 6 aborted, 7 failed.
  state @1 :UInt32;
  user @2 :Text;
  settings @3 :UpdateSettings;
  version @4 :UInt32;
  startedMs @5 :UInt64;
  steps @6 :List(Step);
  events @7 :List(UpdateEvent);  # The latest, oldest first.
  finishedMs @8 :UInt64;
  isBackward @9 :Bool;
  pulsedMs @10 :UInt64;
  reason @11 :Text;              # What it waits for, or why it did not roll forward.
}

struct ApplyService {
  # Answered by `ServiceChanged`. The service is the caller's own.

  definition @0 :ServiceDefinition;
  message @1 :Text;
  request @2 :Common.RequestId;
}

struct ControlService {
  # Answered by `ServiceChanged`.

  # 0 scale, 1 restart, 2 stop, 3 remove, 4 pause, 5 resume, 6 abort, 7 roll back, 8 pulse.
  action @0 :UInt32;
  name @1 :Text;
  instances @2 :List(UInt32);  # To restart or stop. None means all.
  count @3 :UInt32;            # To scale to.
  message @4 :Text;
  request @5 :Common.RequestId;
}

struct ServiceChanged {
  name @0 :Text;      # In full.
  update @1 :UInt32;  # The update that it began or acted on, if any.
  changed @2 :Bool = true;
}

struct DiffService {
  # Answered by `ServiceDiff`: what `ApplyService` would do.

  definition @0 :ServiceDefinition;
}

struct ServiceDiff {
  name @0 :Text;
  isNew @1 :Bool;
  added @2 :List(UInt32);
  removed @3 :List(UInt32);
  changed @4 :List(UInt32);
  unchanged @5 :List(UInt32);
  earlierJobs @6 :List(Jobs.JobSpec);  # Each that a changed instance has now.
  earlierRules @7 :ServiceRules;
}

struct InstanceView {
  number @0 :UInt32;
  # 0 pending, 1 starting, 2 running, 3 throttled, 4 stopping, 5 stopped, 6 unknown, 7 suspended, 8
  # held.
  state @1 :UInt32;
  version @2 :UInt32;             # Of its job, or else of its next one.
  jobId @3 :UInt64;               # Its current job, or else its last.
  worker @4 :Text;
  host @5 :Text;                  # The worker's address.
  ports @6 :List(Values.Amount);  # Each name, with its number.
  sinceMs @7 :UInt64;             # When it started. For a throttled one, when it will.
  restarts @8 :UInt32;
  reason @9 :Text;
  links @10 :List(Values.Label);
}

struct ServiceView {
  owner @0 :Text;
  environment @1 :Text;
  name @2 :Text;
  revision @3 :UInt64;
  version @4 :UInt32;
  job @5 :Jobs.JobSpec;       # Of that version, without its script and environment.
  rules @6 :ServiceRules;
  size @7 :UInt32;
  counts @8 :List(UInt32);    # Of instances, by state.
  millicpus @9 :UInt64;       # That its instances hold,
  memoryBytes @10 :UInt64;
  gpus @11 :UInt32;
  instances @12 :List(InstanceView);
  update @13 :ServiceUpdate;  # The latest, without its events.
  isRemoved @14 :Bool;
}

struct ShowService {
  # Answered by `ServiceView`, once its revision is not `revision`, or after `wait_ms`.

  name @0 :Text;
  revision @1 :UInt64;
  waitMs @2 :UInt64;
}

struct ListServices {
  # Answered by a `ServicePage` in order of full name. Its updates come without their steps.

  owner @0 :Text;
  environment @1 :Text;
  withInstances @2 :Bool;
  after @3 :Text;  # The previous page's `next`.
}

struct ServicePage {
  services @0 :List(ServiceView);
  next @1 :Text;
}

struct ListUpdates {
  # Answered by `UpdateList`. Only an update that is asked for by number has steps and events.

  name @0 :Text;
  number @1 :UInt32;
}

struct UpdateList {
  name @0 :Text;
  updates @1 :List(ServiceUpdate);  # Oldest first.
}
