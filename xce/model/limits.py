"""Every bound on a size, a count or a duration that users or other programs can meet."""

KIB = 1024
MIB = 1024 * KIB

FRAME_BYTES = 12 * MIB  # Above the largest start, and a full page with the largest job after it.
# Until a connection has shown a token or a certificate. A first frame may be a whole submit.
FIRST_FRAME_BYTES = 256 * KIB
ENTRY_BYTES = 7 * MIB  # Above the largest job, and with room to spare in a frame.
UNSENT_BYTES_PER_CONNECTION = 32 * MIB
CONNECTIONS = 20_000
WORKER_CONNECTIONS = 18_000  # With so many of any kind, a worker is refused, to leave users room.
STRANGERS = 1024  # Connections that have yet to send their first frame.
# Of frames that are half read and answers that are unsent: for each user, and in all.
BUFFERED_BYTES_PER_USER = 96 * MIB
BUFFERED_BYTES = 512 * MIB
# A request weighs one, and one more for each job id and each `BYTES_PER_WEIGHT`.
OPEN_WEIGHT_PER_USER = 128 * 1024
BYTES_PER_WEIGHT = 512
OPEN_REQUESTS_PER_CONNECTION = 4096

NAME_CHARACTERS = 64  # Of clusters, controllers, queues and projects.
HOST_NAME_CHARACTERS = 255  # Of workers and users.
JOB_NAME_CHARACTERS = 1024
KEY_CHARACTERS = 256
PATH_BYTES = 4095
ARGUMENTS = 65_536
ARGUMENT_BYTES = 1 * MIB  # All of a job's arguments together.
ENVIRONMENT_BYTES = 1 * MIB
SCRIPT_BYTES = 4 * MIB
CONFIG_BYTES = 256 * KIB  # The primary parses it on its loop.
REASON_CHARACTERS = 1024

MILLICPUS = 1_000_000 * 1000
MEMORY_BYTES = 2**60
PRIORITY = 1_000_000_000  # In either direction.
RETRIES = 100
DURATION_MS = 10 * 366 * 24 * 3600 * 1000
PENDING_SIGNALS = 16  # Of one attempt, kept for a worker that is out of reach.

DESCRIPTION_CHARACTERS = 4096
LABELS = 64  # Of a job or a host. Likewise its taints, tolerations and resources.
LABEL_CHARACTERS = 256  # Of a value. A name has `NAME_CHARACTERS`.
AMOUNT = 10**15  # Of a site's resource.
GPUS = 1024  # On one host.
HOOK_BYTES = 16 * KIB  # A pre-exec, post-exec or checkpoint command, or a resource's script.
EXPRESSION_CHARACTERS = 4096  # Of a resource requirement.
EXPRESSION_DEPTH = 32
RUSAGE_ALTERNATIVES = 8
DEPENDENCY_CHARACTERS = 128 * KIB
DEPENDENCY_TERMS = 5000  # Once names are bound to jobs.
ARRAY_ELEMENTS = 1_000_000
ARRAY_INDEX = 2**24 - 2
ARRAY_RANGES = 10_000
UNUSUAL_ELEMENTS = 100_000  # Of an array that is recalled from the history for a dependency.
TASKS = 100_000  # Of a job's allocation, and started in one attempt.
HOSTS_PER_JOB = 4096
TASKS_PER_REQUEST = 1000
TASK_ARGUMENT_BYTES = 64 * KIB
INPUT_CHUNK_BYTES = 64 * KIB
RETRY_MEMORY_PERCENT = 1000
ATTEMPTS = 1000  # Of one job, between two restores.
ATTEMPTS_KEPT = RETRIES + 1
SETBACKS = 50  # Requeues of one job after pre-exec failures, requeue exit codes and host faults.
EVENTS_KEPT = 50
PIDS_KEPT = 64
READINGS = 256  # In one report of a worker.
USAGES_PER_REPORT = 1000
GROUP_DEPTH = 16
FAIR_SHARE_ACCOUNTS = 100_000  # Beyond that, the longest idle are forgotten.
SHARING_ROWS = 1000

PORTS = 16  # Of one job.
CONSTRAINTS = 16
CONSTRAINT_VALUES = 64
CONSTRAINT_CHARACTERS = 2048  # Of one's values together.
PLACEHOLDERS = 256
SERVICES = 5000  # Likewise cron entries.
SERVICES_PER_OWNER = 200
INSTANCES = 1000
DEFINITION_BYTES = 64 * KIB  # Of a service or a cron entry, with its script and environment.
VERSIONS = 16  # That one service's instances have at once.
UPDATES_KEPT = 20
UPDATE_EVENTS_KEPT = 2500  # Of one service. Those of its oldest updates go first.
MESSAGE_BYTES = 256  # With an action on a service. Likewise its contact.
LINKS = 8
CRON_RUNS_KEPT = 50
CRON_ELEMENTS = 10_000  # Of an entry's array, which a collision cancels in one log entry.
QUOTAS = 10_000

SESSIONS = 20_000
BOOKINGS_KEPT = 32  # The oldest reservations that begin later.
SESSIONS_PER_USER = 5000  # Also of reservations, and of roles' reservations and volumes.
NOTICES = 10_000  # Of a session, unacknowledged. Beyond that the oldest are dropped.
NOTICE_BYTES = 4 * MIB  # Of their messages.
NOTICES_PER_POLL = 200
TASK_MESSAGE_BYTES = 16 * KIB
SHORTEST_FAILOVER_MS = 200
RESERVATIONS = 20_000
RESOURCES_PER_ASK = 200
SIZES_PER_ASK = 16
RESOURCES_PER_RESERVATION = 2000
FRAMEWORKS = 200
ROLES = 1000
STEPS_PER_ANSWER = 100  # To offers.
TASKS_PER_FRAMEWORK = 5000  # Unfinished.
VOLUMES_PER_HOST = 64
NODES = 1000  # Of one executor.
LEASES = 10_000  # Likewise.
LEASES_PER_REQUEST = 200
EXECUTOR_SPEC_BYTES = 64 * KIB
ANNOTATION_CHARACTERS = 32 * KIB  # Of all of a job's values.
DISPATCHES = 200  # In one request. They may name `HOSTS_PER_JOB` hosts together.
GIVEN_REASONS = 100_000
PROVIDERS = 100
TEMPLATES = 16  # Of one provider.
PROVIDED_HOSTS = 5000  # Likewise.

WORKERS = 50_000
QUEUES = 1000
JOBS = 10_000_000  # Held by the cluster, finished ones included.
IDS_PER_REQUEST = 1000
JOBS_PER_SUBMIT = 1000
JOB_LIST_BYTES = 64 * MIB
TEMPLATES_PER_SUBMIT = 250
JOBS_PER_PAGE = 100
WORKERS_PER_PAGE = 100
PAGE_BYTES = 2 * MIB  # A page ends with the row that passes this.
EARLIER_HOSTS_SHOWN = 1000  # In a job's view: the hosts and GPUs of all attempts but the latest.
GPUS_SHOWN = 100_000  # Of its latest attempt.
RESULTS_PER_REPORT = 500
OUTPUT_CHUNK_BYTES = 256 * KIB
LONG_POLL_MS = 60_000
EVENTS_PER_PAGE = 100
EVENT_BYTES = 32 * MIB  # Of the latest changes, which each controller keeps for subscribers.
TREND_MS = 24 * 3600 * 1000

# A client may be this many writes ahead of its oldest unanswered one.
WRITE_WINDOW = 4096
REMEMBERED_CLIENTS = 100_000
REMEMBERED_RESULTS = 500_000
CLIENT_IDLE_MS = 3600 * 1000  # The default of `client_retain`.

KILL_GRACE_MS = 10_000  # From SIGTERM to SIGKILL.

TOKENS = 100_000
CHANGES_KEPT = 10_000
ROWS_PER_PAGE = 500  # Of tokens, of changes, and of a directory's entries.
DIRECTORY_ENTRIES = 100_000  # Of one that can be listed.

BACKUPS_KEPT = 10  # By each controller.
BACKUP_CHUNK_BYTES = 1 * MIB
BACKUP_BLOCK_BYTES = 6 * MIB  # More than the largest row of any table.
