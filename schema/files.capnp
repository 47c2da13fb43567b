# The files in a job's directory, which its worker reads with its owner's rights.

@0xf2c86a1d4b937e05;

struct BrowseFiles {
  jobId @0 :UInt64;
  path @1 :Data;       # Within the job's directory.
  read @2 :Bool;       # A piece of that file, in place of a page of that directory's entries.
  after @3 :Data;      # The last name of the previous page.
  offset @4 :UInt64;
  directory @5 :Data;  # The primary fills in this and the next two for the worker.
  user @6 :Text;
  mayBeRoot @7 :Bool;
  attempt @8 :UInt32;  # The previous answer's, or zero for the latest.
}

struct FileEntry {
  name @0 :Data;
  kind @1 :UInt32;  # 0 a file, 1 a directory, 2 anything else.
  size @2 :UInt64;
  modifiedMs @3 :UInt64;
}

struct Files {
  entries @0 :List(FileEntry);  # In order of name.
  data @1 :Data;
  hasMore @2 :Bool;
  attempt @3 :UInt32;
}
