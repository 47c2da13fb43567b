# Following the cluster: how things stand, and then each change to them.

@0xe6b1c94d27a5f083;

using Control = import "control.capnp";
using Views = import "views.capnp";

struct Place {
  # After all that the entries up to `lsn` changed, and `skip` changes of the next one.

  history @0 :UInt64;  # Of the founding.
  lsn @1 :UInt64;
  skip @2 :UInt32;
}

struct Topic {
  subject @0 :UInt32;  # 0 the configuration, 1 a queue, 2 a worker, 3 a job.
  name @1 :Text;       # Of a queue or a worker.
  jobId @2 :UInt64;
}

struct News {
  topic @0 :Topic;
  state @1 :Text;
  reason @2 :Text;
  job @3 :Views.JobView;  # Null for other subjects, and once it is removed.
  place @4 :Place;        # Right behind this change. Null in a snapshot.
  atMs @5 :UInt64;
}

struct ReadPresent {
  after @0 :Topic;               # The previous page's `next`.
  filter @1 :Control.JobFilter;  # With one, only jobs are told of.
}

struct ReadNews {
  after @0 :Place;  # Null means from now.
  filter @1 :Control.JobFilter;
  waitMs @2 :UInt64;
}

struct NewsPage {
  news @0 :List(News);
  place @1 :Place;  # Where to go on from.
  atMs @2 :UInt64;
  hasMore @3 :Bool;
  next @4 :Topic;   # In a snapshot with more: the last thing that this page covers.
}
