# The root of XCE's protocol: every frame, in either direction, is one `Request`.
#
# docs/protocol.md says how the messages are used. These rules hold in every file here:
# - Ordinals, types and defaults are permanent. A new field takes the next ordinal.
# - A field that a record in xce/model or xce/raft carries has that record field's name. It may
#   be in the struct's `extras`.
# - A field marked "Reserved" keeps its place in the layout. Nothing writes it yet.
# - A name that ends in Ms is in milliseconds; one that ends in Seconds, in seconds.

@0xbdab5662a8001302;

using Access = import "access.capnp";
using Admin = import "admin.capnp";
using Cluster = import "cluster.capnp";
using Control = import "control.capnp";
using Cron = import "cron.capnp";
using Dispatching = import "dispatching.capnp";
using Events = import "events.capnp";
using Files = import "files.capnp";
using Health = import "health.capnp";
using History = import "history.capnp";
using Jobs = import "jobs.capnp";
using Leases = import "leases.capnp";
using Monitor = import "monitor.capnp";
using Offers = import "offers.capnp";
using Opcodes = import "opcodes.capnp";
using Providers = import "providers.capnp";
using Queries = import "queries.capnp";
using Quotas = import "quotas.capnp";
using Raft = import "raft.capnp";
using Replies = import "replies.capnp";
using Reports = import "reports.capnp";
using Reservations = import "reservations.capnp";
using Scheduler = import "scheduler.capnp";
using Services = import "services.capnp";
using Sessions = import "sessions.capnp";
using Settings = import "settings.capnp";
using Site = import "site.capnp";
using Tasks = import "tasks.capnp";
using Workers = import "workers.capnp";

struct Request {
  opcode @0 :Opcodes.Opcode;
  seq @1 :UInt64;        # Chosen by the sender, and repeated by the answer.
  from @2 :Credentials;  # In the first frame of a connection.

  union {
    none @3 :Void;
    reply @4 :Replies.Reply;
    greeting @5 :Text;
    join @6 :Workers.Join;
    configPush @7 :Settings.ConfigPush;
    tablePush @8 :Queries.Table;
    get @9 :Queries.Get;
    dataset @10 :AnyPointer;     # Reserved.
    dispatch @11 :Scheduler.PlaceJobs;
    startAttempt @12 :Workers.StartAttempt;
    notice @13 :Reports.Notice;
    submit @14 :Jobs.Submit;
    update @15 :Reports.Update;
    jobControl @16 :Control.JobControl;
    queueControl @17 :Site.ControlQueue;
    runTasks @18 :Tasks.RunTasks;
    setPendingReasons @19 :Scheduler.SetPendingReasons;
    clearPendingReasons @20 :Scheduler.ClearPendingReasons;
    hostControl @21 :Site.ControlHosts;
    showConfig @22 :Cluster.ShowConfig;
    configCopy @23 :AnyPointer;  # Reserved.
    applyConfig @24 :Cluster.ApplyConfig;
    heartbeat @25 :Workers.Heartbeat;
    peerHello @26 :Raft.PeerHello;
    vote @27 :Raft.Vote;
    append @28 :Raft.Append;
    snapshotChunk @29 :Raft.SnapshotChunk;
    appendReply @30 :Raft.AppendReply;
    voteReply @31 :Raft.VoteReply;
    takeOver @32 :Raft.TakeOver;
    snapshotChunkReply @33 :Raft.SnapshotChunkReply;
    survey @34 :Raft.Survey;
    surveyReply @35 :Raft.SurveyReply;
    listQueues @36 :Cluster.ListQueues;
    waitJobs @37 :Queries.WaitJobs;
    readOutput @38 :Jobs.ReadOutput;
    stopAttempt @39 :Workers.StopAttempt;
    signalAttempt @40 :Workers.SignalAttempt;
    controllerList @41 :Cluster.ControllerList;
    addMember @42 :Admin.AddMember;
    removeMember @43 :Admin.RemoveMember;
    transferPrimary @44 :Admin.TransferPrimary;
    takeSnapshot @45 :Admin.TakeSnapshot;
    takeDigest @46 :Admin.TakeDigest;
    reconcileWorkers @47 :Admin.ReconcileWorkers;
    pruneJobs @48 :Admin.PruneJobs;
    createBackup @49 :Admin.CreateBackup;
    listBackups @50 :Admin.ListBackups;
    readBackup @51 :Admin.ReadBackup;
    restore @52 :Admin.Restore;
    explainJob @53 :Queries.ExplainJob;
    showSharing @54 :Void;
    waitTasks @55 :Tasks.WaitTasks;
    writeInput @56 :Jobs.WriteInput;
    adjustAttempt @57 :Workers.AdjustAttempt;
    checkpointAttempt @58 :Workers.CheckpointAttempt;
    listHistory @59 :History.ListHistory;
    summariseUsage @60 :History.SummariseUsage;
    fetchHistory @61 :History.FetchHistory;
    historyRows @62 :History.HistoryRows;
    submitMany @63 :Jobs.SubmitMany;
    createToken @64 :Access.CreateToken;
    revokeToken @65 :Access.RevokeToken;
    listTokens @66 :Access.ListTokens;
    listChanges @67 :Access.ListChanges;
    readPresent @68 :Events.ReadPresent;
    readNews @69 :Events.ReadNews;
    readVitals @70 :Void;
    readTrend @71 :Monitor.ReadTrend;
    showCaller @72 :Void;
    setLogLevel @73 :Monitor.SetLogLevel;
    setWorkersLogLevel @74 :Monitor.SetWorkersLogLevel;
    browseFiles @75 :Files.BrowseFiles;
    applyService @76 :Services.ApplyService;
    controlService @77 :Services.ControlService;
    diffService @78 :Services.DiffService;
    showService @79 :Services.ShowService;
    listServices @80 :Services.ListServices;
    listUpdates @81 :Services.ListUpdates;
    applyCron @82 :Cron.ApplyCron;
    controlCron @83 :Cron.ControlCron;
    listCron @84 :Cron.ListCron;
    changeQuota @85 :Quotas.ChangeQuota;
    listOwners @86 :Quotas.ListOwners;
    scheduleMaintenance @87 :Site.ScheduleMaintenance;
    endMaintenance @88 :Site.EndMaintenance;
    checkHealth @89 :Health.CheckHealth;
    openSession @90 :Sessions.OpenSession;
    controlSession @91 :Sessions.ControlSession;
    pollSession @92 :Sessions.PollSession;
    sendMessage @93 :Sessions.SendMessage;
    listSessions @94 :Sessions.ListSessions;
    reserve @95 :Reservations.Reserve;
    renewReservation @96 :Reservations.RenewReservation;
    releaseReservations @97 :Reservations.ReleaseReservations;
    emptyCache @98 :Reservations.EmptyCache;
    listReservations @99 :Reservations.ListReservations;
    answerOffers @100 :Offers.AnswerOffers;
    changeRole @101 :Offers.ChangeRole;
    actForRole @102 :Offers.ActForRole;
    listRoles @103 :Void;
    listLoans @104 :Offers.ListLoans;
    describeSite @105 :Leases.DescribeSite;
    leaseJobs @106 :Leases.LeaseJobs;
    renewLeases @107 :Leases.RenewLeases;
    endLeases @108 :Leases.EndLeases;
    dispatchJobs @109 :Dispatching.DispatchJobs;
    setReasons @110 :Dispatching.SetReasons;
    describeSupply @111 :Providers.DescribeSupply;
    reportHost @112 :Providers.ReportHost;
    listProviders @113 :Providers.ListProviders;
  }
}

struct Credentials {
  host @0 :Text;       # The sender's name. A worker joins under it.
  key @1 :Text;        # The token.
  clusterId @2 :Text;  # The cluster that the sender means to reach. Empty skips the check.
}
