# Answers. The members that are set say what kind of answer it is, whatever was asked.

@0xd26e8970746031b5;

using Access = import "access.capnp";
using Admin = import "admin.capnp";
using Cluster = import "cluster.capnp";
using Control = import "control.capnp";
using Cron = import "cron.capnp";
using Dispatching = import "dispatching.capnp";
using Events = import "events.capnp";
using Files = import "files.capnp";
using History = import "history.capnp";
using Jobs = import "jobs.capnp";
using Leases = import "leases.capnp";
using Monitor = import "monitor.capnp";
using Offers = import "offers.capnp";
using Opcodes = import "opcodes.capnp";
using Providers = import "providers.capnp";
using Queries = import "queries.capnp";
using Quotas = import "quotas.capnp";
using Reservations = import "reservations.capnp";
using Reserved = import "reserved.capnp";
using Services = import "services.capnp";
using Sessions = import "sessions.capnp";
using Site = import "site.capnp";
using Tasks = import "tasks.capnp";
using Workers = import "workers.capnp";

struct Reply {
  seq @0 :UInt64;             # The request's.
  opcode @1 :Opcodes.Opcode;  # The request's.
  status @2 :Int32;           # Zero for success.

  union {
    none @3 :Void;                          # See `extension`.
    message @4 :Text;                       # Why the status is not zero, for people.
    table @5 :Queries.Table;
    jobId @6 :UInt64;
    queueList @7 :Cluster.QueueList;
    configText @8 :Cluster.ConfigText;
    configCopied @9 :AnyPointer;            # Reserved.
    configApplied @10 :Cluster.ConfigApplied;
    peerWelcome @13 :Reserved.PeerWelcome;  # Reserved.
    vote @14 :Reserved.Ballot;              # Reserved.
    peerState @15 :Reserved.PeerState;      # Reserved.
    appended @16 :Reserved.Appended;        # Reserved.
    controllerStatus @17 :Cluster.ControllerStatus;
  }

  redirectHost @11 :Text;  # The primary, where a refusing controller knows it.
  redirectPort @12 :UInt16;

  extension :union {
    # New kinds of answer go here, where a program that knows only the base protocol sees a
    # plain success instead of a member that it cannot name.

    done @18 :Void;
    controlled @19 :Control.Controlled;
    contact @20 :Workers.Contact;
    output @21 :Jobs.Output;
    snapshotTaken @22 :Admin.SnapshotTaken;
    digest @23 :Admin.Digest;
    counted @24 :Admin.Counted;
    backupList @25 :Admin.BackupList;
    backupBytes @26 :Admin.BackupBytes;
    restoreState @27 :Admin.RestoreState;
    explanation @29 :Queries.Explanation;
    hostsControlled @30 :Site.HostsControlled;
    sharing @31 :Site.Sharing;
    tasksStarted @32 :Tasks.TasksStarted;
    taskList @33 :Tasks.TaskList;
    inputTaken @34 :Jobs.InputTaken;
    historyPage @35 :History.HistoryPage;
    usageReport @36 :History.UsageReport;
    submittedMany @37 :Jobs.SubmittedMany;
    tokenChanged @38 :Access.TokenChanged;
    tokenPage @39 :Access.TokenPage;
    changePage @40 :Access.ChangePage;
    newsPage @41 :Events.NewsPage;
    vitals @42 :Monitor.Vitals;
    trend @43 :Monitor.Trend;
    callerView @44 :Monitor.CallerView;
    files @45 :Files.Files;
    serviceChanged @46 :Services.ServiceChanged;
    serviceDiff @47 :Services.ServiceDiff;
    serviceView @48 :Services.ServiceView;
    servicePage @49 :Services.ServicePage;
    updateList @50 :Services.UpdateList;
    cronChanged @51 :Cron.CronChanged;
    cronPage @52 :Cron.CronPage;
    ownerPage @53 :Quotas.OwnerPage;
    sessionId @54 :Sessions.SessionId;
    sessionNotices @55 :Sessions.SessionNotices;
    sessionPage @56 :Sessions.SessionPage;
    reserved @57 :Reservations.Reserved;
    released @58 :Reservations.Released;
    reservationPage @59 :Reservations.ReservationPage;
    offerResults @60 :Offers.OfferResults;
    roleList @61 :Offers.RoleList;
    loanPage @62 :Offers.LoanPage;
    leaseList @63 :Leases.LeaseList;
    renewal @64 :Leases.Renewal;
    leasesEnded @65 :Leases.LeasesEnded;
    dispatched @66 :Dispatching.Dispatched;
    providerPage @67 :Providers.ProviderPage;
  }

  warning @28 :Text;  # Beside `jobId`: why no known host could ever run the job.
}
