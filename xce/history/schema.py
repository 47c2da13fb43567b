"""The database's tables, and the checks that a file passes before it is used."""

from sqlite3 import SQLITE_ERROR, Connection, OperationalError

from xce.model.errors import XceError

APPLICATION_ID = 0x58434548  # "XCEH"
FORMAT = 1

# A file is checked against this text, so any change to it needs a new format.
_TABLES = """
CREATE TABLE owner (incarnation TEXT NOT NULL);
CREATE TABLE spans (after_lsn INTEGER PRIMARY KEY, through_lsn INTEGER NOT NULL);
CREATE TABLE gaps (through_lsn INTEGER PRIMARY KEY, time_ms INTEGER NOT NULL);
CREATE TABLE jobs (
    lsn INTEGER NOT NULL, job INTEGER NOT NULL, element INTEGER NOT NULL,
    finished_ms INTEGER NOT NULL, user TEXT NOT NULL, project TEXT NOT NULL, queue TEXT NOT NULL,
    name TEXT NOT NULL, job_set TEXT NOT NULL, state INTEGER NOT NULL,
    array_size INTEGER NOT NULL, rest_count INTEGER NOT NULL,
    standing BLOB NOT NULL, checksum INTEGER NOT NULL, view BLOB NOT NULL,
    UNIQUE (job, element)
);
CREATE INDEX jobs_by_lsn ON jobs (lsn, job, element);
CREATE INDEX jobs_by_time ON jobs (finished_ms, job, element);
CREATE INDEX jobs_by_name ON jobs (user, name, job) WHERE element = -1 AND name != '';
CREATE TABLE attempts (
    lsn INTEGER NOT NULL, job INTEGER NOT NULL, element INTEGER NOT NULL, number INTEGER NOT NULL,
    finished_ms INTEGER NOT NULL, user TEXT NOT NULL, project TEXT NOT NULL, queue TEXT NOT NULL,
    run_ms INTEGER NOT NULL, wait_ms INTEGER NOT NULL, claimed_cpu_ms INTEGER NOT NULL,
    used_cpu_ms INTEGER NOT NULL, claimed_gpu_ms INTEGER NOT NULL,
    peak_memory_bytes INTEGER NOT NULL,
    PRIMARY KEY (job, element, number)
) WITHOUT ROWID;
CREATE INDEX attempts_by_lsn ON attempts (lsn);
CREATE INDEX attempts_by_time ON attempts (finished_ms);
"""


class Damaged(Exception):
    """SQLite can read the file, but it does not hold what was written."""


class NewerHistory(XceError):
    def __init__(self, version: int) -> None:
        super().__init__(f"its history has format {version}, and this release knows {FORMAT}")


def code_of(error: Exception) -> int:
    """SQLite's primary result code, or zero."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def prepare(connection: Connection, incarnation: int) -> None:
    """Make the tables in an empty database, or check that they are this controller's."""
    (application,) = connection.execute("PRAGMA application_id").fetchone()
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if application == APPLICATION_ID and version > FORMAT:
        raise NewerHistory(version)
    try:
        tables = {text for (text,) in connection.execute("SELECT sql FROM sqlite_master")}
    except (UnicodeError, OperationalError) as error:
        if code_of(error) not in (0, SQLITE_ERROR):  # Such as a full disk.
            raise
        raise Damaged("its list of tables can't be read") from None
    is_ours = (application, version) == (APPLICATION_ID, FORMAT)
    if tables and not (is_ours and tables.issuperset(map(str.strip, _TABLES.split(";")[:-1]))):
        raise Damaged("it does not have the tables of a history")
    # So that a long query holds no write back, and a commit outlasts a power loss.
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute(f"PRAGMA journal_size_limit = {64 * 2**20}")
    if not tables:
        connection.executescript(
            f"BEGIN; {_TABLES} INSERT INTO owner VALUES ('{incarnation:d}');"
            f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}; COMMIT;"
        )
    # Another directory's LSNs may be those of another founding of the cluster.
    elif connection.execute("SELECT incarnation FROM owner").fetchall() != [(str(incarnation),)]:
        raise Damaged("it was written for another data directory")
