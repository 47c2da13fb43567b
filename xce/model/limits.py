"""Every bound on a size, a count or a duration that users or other programs can meet."""

KIB = 1024
MIB = 1024 * KIB

FRAME_BYTES = 8 * MIB
# Until a connection has shown a token or a certificate. A first frame may be a whole submit.
FIRST_FRAME_BYTES = 256 * KIB
ENTRY_BYTES = 7 * MIB  # Above the largest job, and with room to spare in a frame.
UNSENT_BYTES_PER_CONNECTION = 32 * MIB
CONNECTIONS = 20_000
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

WORKERS = 50_000
QUEUES = 1000
JOBS = 10_000_000  # Held by the cluster, finished ones included.
IDS_PER_REQUEST = 1000
JOBS_PER_PAGE = 250
WORKERS_PER_PAGE = 1000
PAGE_BYTES = 2 * MIB  # A page ends early once its jobs' text passes this.
RESULTS_PER_REPORT = 500
OUTPUT_CHUNK_BYTES = 256 * KIB
LONG_POLL_MS = 60_000

# A client may be this many writes ahead of its oldest unanswered one.
WRITE_WINDOW = 4096
REMEMBERED_CLIENTS = 100_000
CLIENT_IDLE_MS = 3600 * 1000

KILL_GRACE_MS = 10_000  # From SIGTERM to SIGKILL.

BACKUPS_KEPT = 10  # By each controller.
BACKUP_CHUNK_BYTES = 1 * MIB
BACKUP_BLOCK_BYTES = 6 * MIB  # More than the largest row of any table.
