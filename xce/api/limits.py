"""Every bound of one API server. docs/http.md states them."""

from xce.model.limits import KIB, MIB

CONNECTIONS = 4096
HEAD_BYTES = 32 * KIB  # A request's line and headers.
BODY_BYTES = 8 * MIB  # Above the largest script, with its environment and arguments.
BUFFERED_BODY_BYTES = 256 * MIB  # Of all open requests together.
BACKUP_BYTES = 8 * 1024 * MIB  # An upload goes to a temporary file.
# Above the time for which load balancers keep an idle connection, or a request could cross a close.
IDLE_SECONDS = 75

SESSIONS = 256  # Tokens with connections to the controllers.
SESSION_IDLE_SECONDS = 60
REQUESTS_PER_TOKEN = 256
STREAMS = 1024  # Requests that stay open: events, output and waits.
STREAMS_PER_TOKEN = 64
LARGE_REQUESTS_PER_TOKEN = 4  # Launches, backups and the list of sets, which can each hold much.
LARGE_REQUESTS = 16
KEYED_REQUESTS_PER_TOKEN = 16  # Each has connections of its own to the controllers.
KEYED_REQUESTS = 64

# A token that this server has not seen costs a handshake with each controller.
TRIALS_AT_ONCE = 4
FAILED_TRIALS = 40  # At once, from everywhere. A quarter of that may come from one address.
FAILED_TRIALS_PER_SECOND = 10
REMEMBERED_TOKENS = 10_000  # Good ones, bad ones, and addresses: so many of each.
REFUSAL_SECONDS = 5  # For which a bad token is refused without asking again.

STATUS_SECONDS = 0.25  # The age up to which a survey or a probe is used again.
PROBE_SECONDS = 0.5

PAGE_ITEMS = 1000
JOBS_PER_PAGE = 100  # Unless `limit` asks for more.
PAGE_BYTES = 4 * MIB  # A page of jobs ends soon after so much of their text,
SEARCH_SECONDS = 0.5  # or after looking for so long.
DISCOVERY_BYTES = 32 * MIB  # Prometheus takes no pages.
NAMED_JOBS = 100_000  # In one request, with the elements that ranges stand for.
