"""Raft's timers, in milliseconds of a monotonic clock. Safety depends on none of them."""

HEARTBEAT_MS = 100
# Followers hear of a commit this soon, unless another append tells them first.
COMMIT_NOTICE_MS = 10
ELECTION_MIN_MS = 400
ELECTION_MAX_MS = 800
# Each failed election doubles the timeout, so that a slow disk still elects.
MAX_ELECTION_DOUBLINGS = 3

# After the leader's process is seen to be gone.
CRASH_WINDOW_MS = 400
CRASH_STAGGER_MS = 2
CRASH_RETRY_MS = 8
CRASH_YIELD_MS = 60  # How long a peer that ranks higher is left to win.
# A pre-vote is kept for one peer this long. It must be short, since that peer may not win.
ENDORSEMENT_MS = 20

HANDOVER_MS = 3000
# Rolling to a new segment takes several syncs, and a disk that takes 500 ms for each must work.
STUCK_DISK_MS = 5000

CHUNK_RESEND_MS = 500
ABANDON_TRANSFER_MS = 10_000

NEVER = 2**62
