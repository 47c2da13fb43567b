"""Where each message goes in a frame.

A new message needs a record, a struct in `schema/` with the same field names, and a line here.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from xce.model import (
    access_messages,
    admin_messages,
    cron,
    event_messages,
    file_messages,
    health,
    history_messages,
    messages,
    monitor_messages,
    reasons,
    service_messages,
    site_messages,
    task_messages,
    worker_messages,
)
from xce.raft import messages as raft
from xce.wire import base_tasks

JOBS_TABLE = 2
WORKERS_TABLE = 3


class Binding(NamedTuple):
    record: type[msgspec.Struct]
    path: str  # The union members that lead to it, from `Request` or from `Reply`.
    opcode: str = "reply"
    preset: tuple[str, int | str] | None = None  # A constant in the path's first struct.
    suits: Callable[[Any], bool] | None = None  # A record's first binding that suits it is used.


REQUESTS = (
    # Clients.
    Binding(messages.Ping, "none", "nop"),
    Binding(messages.Probe, "none", "ctrlstatus"),
    Binding(messages.Submit, "submit", "jobsub"),
    Binding(messages.SubmitMany, "submitMany", "submitMany"),
    Binding(messages.ControlJobs, "jobControl.several", "jobcontrol"),
    Binding(messages.ListJobs, "get.jobs", "get", ("table", JOBS_TABLE)),
    Binding(messages.ListWorkers, "get.workers", "get", ("table", WORKERS_TABLE)),
    Binding(messages.ListQueues, "listQueues", "clusterconf"),
    Binding(messages.WaitJobs, "waitJobs", "waitJobs"),
    Binding(messages.ReadOutput, "readOutput", "readOutput"),
    Binding(messages.ShowConfig, "showConfig", "replConfig"),
    Binding(messages.ApplyConfig, "applyConfig", "upgradeConfig"),
    Binding(messages.ControllerList, "controllerList", "controllerList"),
    Binding(messages.ExplainJob, "explainJob", "explainJob"),
    Binding(site_messages.ControlHosts, "hostControl", "hostcontrol"),
    Binding(site_messages.ControlQueue, "queueControl", "queuecontrol"),
    Binding(site_messages.ShowSharing, "showSharing", "showSharing"),
    Binding(task_messages.RunTasks, "runTasks", "runtasks"),
    Binding(task_messages.WaitTasks, "waitTasks", "waitTasks"),
    Binding(
        task_messages.TaskNotice, "notice.taskProcesses", "notify", suits=base_tasks.is_running
    ),
    Binding(task_messages.TaskNotice, "notice.taskFailed", "notify", suits=base_tasks.has_failed),
    Binding(task_messages.TaskNotice, "notice.taskFinished", "notify"),
    Binding(task_messages.WriteInput, "writeInput", "writeInput"),
    Binding(history_messages.ListHistory, "listHistory", "listHistory"),
    Binding(history_messages.SummariseUsage, "summariseUsage", "summariseUsage"),
    Binding(event_messages.ReadPresent, "readPresent", "readPresent"),
    Binding(event_messages.ReadNews, "readNews", "readNews"),
    Binding(monitor_messages.ReadVitals, "readVitals", "readVitals"),
    Binding(monitor_messages.ReadTrend, "readTrend", "readTrend"),
    Binding(monitor_messages.ShowCaller, "showCaller", "showCaller"),
    Binding(file_messages.BrowseFiles, "browseFiles", "browseFiles"),
    Binding(service_messages.ApplyService, "applyService", "applyService"),
    Binding(service_messages.ControlService, "controlService", "controlService"),
    Binding(service_messages.DiffService, "diffService", "diffService"),
    Binding(service_messages.ShowService, "showService", "showService"),
    Binding(service_messages.ListServices, "listServices", "listServices"),
    Binding(service_messages.ListUpdates, "listUpdates", "listUpdates"),
    Binding(cron.ApplyCron, "applyCron", "applyCron"),
    Binding(cron.ControlCron, "controlCron", "controlCron"),
    Binding(cron.ListCron, "listCron", "listCron"),
    Binding(site_messages.ChangeQuota, "changeQuota", "changeQuota"),
    Binding(site_messages.ListOwners, "listOwners", "listOwners"),
    Binding(site_messages.ScheduleMaintenance, "scheduleMaintenance", "scheduleMaintenance"),
    Binding(site_messages.EndMaintenance, "endMaintenance", "endMaintenance"),
    # Admins.
    Binding(admin_messages.AddMember, "addMember", "addMember"),
    Binding(admin_messages.RemoveMember, "removeMember", "removeMember"),
    Binding(admin_messages.TransferPrimary, "transferPrimary", "transferPrimary"),
    Binding(admin_messages.TakeSnapshot, "takeSnapshot", "takeSnapshot"),
    Binding(admin_messages.TakeDigest, "takeDigest", "takeDigest"),
    Binding(admin_messages.ReconcileWorkers, "reconcileWorkers", "reconcileWorkers"),
    Binding(admin_messages.PruneJobs, "pruneJobs", "pruneJobs"),
    Binding(admin_messages.CreateBackup, "createBackup", "createBackup"),
    Binding(admin_messages.ListBackups, "listBackups", "listBackups"),
    Binding(admin_messages.ReadBackup, "readBackup", "readBackup"),
    Binding(admin_messages.Restore, "restore", "restore"),
    Binding(access_messages.CreateToken, "createToken", "createToken"),
    Binding(access_messages.RevokeToken, "revokeToken", "revokeToken"),
    Binding(access_messages.ListTokens, "listTokens", "listTokens"),
    Binding(access_messages.ListChanges, "listChanges", "listChanges"),
    Binding(monitor_messages.SetLogLevel, "setLogLevel", "setLogLevel"),
    Binding(monitor_messages.SetWorkersLogLevel, "setWorkersLogLevel", "setWorkersLogLevel"),
    # Workers.
    Binding(worker_messages.Join, "join", "join", ("role", "worker")),
    Binding(worker_messages.Heartbeat, "heartbeat", "heartbeat"),
    Binding(worker_messages.StartAttempt, "startAttempt", "startjob"),
    Binding(worker_messages.StopAttempt, "stopAttempt", "stopJob"),
    Binding(worker_messages.SignalAttempt, "signalAttempt", "signalJob"),
    Binding(worker_messages.AdjustAttempt, "adjustAttempt", "adjustJob"),
    Binding(worker_messages.CheckpointAttempt, "checkpointAttempt", "checkpointJob"),
    Binding(worker_messages.Report, "notice.report", "notify"),
    Binding(worker_messages.ReportCheckpoint, "notice.reportCheckpoint", "notify"),
    Binding(health.CheckHealth, "checkHealth", "checkHealth"),
    Binding(health.ReportHealth, "notice.reportHealth", "notify"),
    Binding(worker_messages.ReportLoad, "update.load", "update"),
    Binding(worker_messages.ReportUsage, "update.usage", "jobrusage"),
    # Controllers.
    Binding(messages.PeerHello, "peerHello", "hello"),
    Binding(raft.Append, "append", "replEntry"),
    Binding(raft.AppendReply, "appendReply", "replAck"),
    Binding(raft.PreVote, "vote", "preVoteRequest"),
    Binding(raft.PreVoteReply, "voteReply", "preVoteReply"),
    Binding(raft.Vote, "vote", "requestVote"),
    Binding(raft.VoteReply, "voteReply", "voteReply"),
    Binding(raft.TakeOver, "takeOver", "steppingDown"),
    Binding(raft.SnapshotChunk, "snapshotChunk", "snapshotTransfer"),
    Binding(raft.SnapshotChunkReply, "snapshotChunkReply", "snapshotAck"),
    Binding(raft.Survey, "survey", "survey"),
    Binding(raft.SurveyReply, "surveyReply", "surveyReply"),
    Binding(history_messages.FetchHistory, "fetchHistory", "fetchHistory"),
    Binding(history_messages.HistoryRows, "historyRows", "historyRows"),
)

# A `Refusal` is not here: it is the reply's own status, message and redirect.
REPLIES = (
    Binding(messages.Done, "extension.done"),
    Binding(messages.ControllerStatus, "controllerStatus"),
    Binding(messages.Submitted, "jobId"),
    Binding(messages.SubmittedMany, "extension.submittedMany"),
    Binding(messages.Controlled, "extension.controlled"),
    Binding(messages.JobPage, "table.jobs"),
    Binding(messages.WorkerPage, "table.workers"),
    Binding(messages.QueueList, "queueList"),
    Binding(messages.Output, "extension.output"),
    Binding(messages.ConfigText, "configText"),
    Binding(messages.ConfigApplied, "configApplied"),
    Binding(worker_messages.Contact, "extension.contact"),
    Binding(admin_messages.SnapshotTaken, "extension.snapshotTaken"),
    Binding(admin_messages.Digest, "extension.digest"),
    Binding(admin_messages.Counted, "extension.counted"),
    Binding(admin_messages.BackupList, "extension.backupList"),
    Binding(admin_messages.BackupBytes, "extension.backupBytes"),
    Binding(admin_messages.RestoreState, "extension.restoreState"),
    Binding(reasons.Explanation, "extension.explanation"),
    Binding(site_messages.HostsControlled, "extension.hostsControlled"),
    Binding(site_messages.Sharing, "extension.sharing"),
    Binding(task_messages.TasksStarted, "extension.tasksStarted"),
    Binding(task_messages.TaskList, "extension.taskList"),
    Binding(task_messages.InputTaken, "extension.inputTaken"),
    Binding(history_messages.HistoryPage, "extension.historyPage"),
    Binding(history_messages.UsageReport, "extension.usageReport"),
    Binding(access_messages.TokenChanged, "extension.tokenChanged"),
    Binding(access_messages.TokenPage, "extension.tokenPage"),
    Binding(access_messages.ChangePage, "extension.changePage"),
    Binding(event_messages.NewsPage, "extension.newsPage"),
    Binding(monitor_messages.Vitals, "extension.vitals"),
    Binding(monitor_messages.Trend, "extension.trend"),
    Binding(monitor_messages.CallerView, "extension.callerView"),
    Binding(file_messages.Files, "extension.files"),
    Binding(service_messages.ServiceChanged, "extension.serviceChanged"),
    Binding(service_messages.ServiceDiff, "extension.serviceDiff"),
    Binding(service_messages.ServiceView, "extension.serviceView"),
    Binding(service_messages.ServicePage, "extension.servicePage"),
    Binding(service_messages.UpdateList, "extension.updateList"),
    Binding(cron.CronChanged, "extension.cronChanged"),
    Binding(cron.CronPage, "extension.cronPage"),
    Binding(site_messages.OwnerPage, "extension.ownerPage"),
)
