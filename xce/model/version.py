"""What this build is, and which behaviour of the replicated state it knows."""

RELEASE = "0.1.0"

# Raise this with any new command or any change to what `apply` does. The cluster moves to a
# version only once every controller reports it, and handlers gate on `State.version`.
STATE_VERSION = 1
