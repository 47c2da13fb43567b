# What `cluster.toml` says, in the base protocol's form. An external scheduler is sent it.

@0xe1c4a97b53d20f68;

using Cluster = import "cluster.capnp";
using Values = import "values.capnp";

struct ConfigPush {
  union {
    scheduler @0 :SchedulerConfig;
    worker @1 :WorkerConfig;  # Reserved.
    cluster @2 :AnyPointer;   # Reserved.
  }
}

struct SchedulerConfig {
  clusterName @0 :Text;
  variables @1 :List(Values.Label);
  resources @2 :List(ResourceDefinition);
  queues @3 :List(Cluster.QueueView);
  userGroups @4 :List(MemberList);
  hostGroups @5 :List(MemberList);
  sharedValues @6 :List(Values.NamedValue);
  providers @7 :List(ProviderScripts);  # Reserved. `listProviders` gives these.
  limits @8 :List(LimitRule);           # One for each resource that a limit caps.
}

struct WorkerConfig {
  clusterName @0 :Text;              # Reserved.
  variables @1 :List(Values.Label);  # Reserved.
}

struct ProviderScripts {
  name @0 :Text;       # Reserved, like the rest.
  kind @1 :Text;
  settings @2 :Text;
  scripts @3 :Text;
  arguments @4 :Text;
}

struct MemberList {
  # Names, globs and groups' names.

  name @0 :Text;           # Of a group. An empty group has nobody,
  members @1 :List(Text);  # but any other list that has no members has everyone.
  excluded @2 :List(Text);
}

struct ResourceDefinition {
  name @0 :Text;
  description @1 :Text;
  position @2 :Int32;
  kind @3 :Int32;              # 0 numeric, 1 boolean, 2 string.
  order @4 :Int32;             # 1 if a high value is good, else 0.
  flags @5 :Int32;             # 1 if hosts share it, plus 2 if it is measured.
  intervalSeconds @6 :Int32;   # Between two runs of its script.
  reportedSeconds @7 :UInt64;  # Reserved.
}

struct LoadThreshold {
  name @0 :Text;
  schedule @1 :Float64;  # NaN for none, like `stop`.
  stop @2 :Float64;
}

struct WeeklyWindow {
  periods @0 :List(WeeklyPeriod);  # With none, it is always open.
}

struct WeeklyPeriod {
  timeZone @0 :Text;
  opens @1 :WeekTime;
  closes @2 :WeekTime;  # In the next week, unless it is after `opens`.
}

struct WeekTime {
  day @0 :UInt32;  # Sunday is 0.
  hour @1 :UInt32;
  minute @2 :UInt32;
}

struct LimitRule {
  name @0 :Text;
  users @1 :MemberList;
  queues @2 :MemberList;
  projects @3 :MemberList;
  hosts @4 :MemberList;
  cap @5 :LimitCap;
  perUser @6 :Bool;
  perQueue @7 :Bool;
  perProject @8 :Bool;
  perHost @9 :Bool;
}

struct LimitCap {
  resource @0 :Text;  # As in a placement, or `jobs`.
  isPercent @1 :Bool;
  amount @2 :Float64;
}
