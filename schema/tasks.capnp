# Starting tasks inside a running job's allocation, and following them.

@0xed9dc18f63f9203b;

using Attempts = import "attempts.capnp";
using Common = import "common.capnp";

struct RunTasks {
  # All of them start, or the request is refused.

  clientIndex @0 :Int32;  # Repeated in each notice.
  groups @1 :List(TaskGroup);
  jobId @2 :UInt64;
  attempt @3 :UInt32;     # Zero means the current one.
  arguments @4 :List(Data);
  environment @5 :Data;   # Empty means the job's.
  directory @6 :Data;     # Likewise.
  request @7 :Common.RequestId;
  isQuiet @8 :Bool;       # Send no notices: the client uses `waitTasks`.
}

struct TaskGroup {
  worker @0 :Text;
  count @1 :UInt32;
  home @2 :Text;             # What an empty or relative `textDirectory` starts from.
  textDirectory @3 :Text;    # The base form of `directory`.
  user @4 :Text;             # Ignored: tasks belong to the job's user.
  cmdline @5 :Text;          # The base form of `arguments`. Run by /bin/sh.
  launcherData @6 :Text;     # Reserved.
  launcher @7 :Text;         # Reserved.
  arguments @8 :List(Data);  # Empty means those of the request.
  directory @9 :Data;        # Likewise.
}

struct TasksStarted {
  attempt @0 :UInt32;
  first @1 :UInt32;  # The number of the task of rank 0. The others follow.
  count @2 :UInt32;
}

struct WaitTasks {
  jobId @0 :UInt64;
  attempt @1 :UInt32;
  first @2 :UInt32;
  count @3 :UInt32;
  progress @4 :Int32;  # The answer waits until its own would differ from this,
  waitMs @5 :UInt64;   # or for this long.
}

struct TaskList {
  tasks @0 :List(TaskView);
  progress @1 :Int32;  # How many have a pid, plus how many have a result.
}

struct TaskView {
  number @0 :UInt32;
  worker @1 :Text;
  rank @2 :UInt32;
  pid @3 :UInt32;                     # Zero until its worker has told, and if it could not start.
  result @4 :Attempts.AttemptResult;  # Null until it has ended.
}

struct TaskProcesses {
  jobId @0 :UInt64;
  host @1 :Text;
  rank @2 :Int32;
  pids @3 :List(UInt32);
  groups @4 :List(UInt32);         # Reserved.
  launcherData @5 :Text;           # Reserved.
  unsignedClientIndex @6 :UInt32;  # The same 32 bits as `clientIndex`.
  clientIndex @7 :Int32;
  task @8 :TaskView;
}

struct TaskFailed {
  # It never ran, or it has no exit code.

  jobId @0 :UInt64;
  host @1 :Text;
  rank @2 :Int32;
  exitCode @3 :Int32;  # A shell's, such as 127, or else -1.
  detail @4 :Text;
  clientIndex @5 :Int32;
  task @6 :TaskView;
}

struct TaskFinished {
  jobId @0 :UInt64;
  host @1 :Text;
  rank @2 :UInt32;
  exitCode @3 :Int32;  # 128 + the signal, if a signal ended it.
  clientIndex @4 :Int32;
  task @5 :TaskView;
}
