"""Bugs in who may do what, and in what a job can touch."""

from tests.mutants.mutant import Mutant

ACCESS, USERS = "scenarios/test_access.py", "security/test_two_users.py"
MUTANTS = [
    Mutant(name, f"xce/{path}", text, replacement, tests)
    for name, path, text, replacement, tests in [
        (
            "revocation-spares-connections",
            "controller/core/admission.py",
            "if tokens.is_revoked(caller.identity.token):",
            "if False:",
            ACCESS,
        ),
        (
            "revoked-write-applied",
            "state/apply.py",
            "if state.tokens.is_revoked(author.token):",
            "if False:",
            ACCESS,
        ),
        (
            "ticket-not-verified",
            "model/tickets.py",
            "public.verify(bytes.fromhex(signature), text.encode())",
            "pass",
            ACCESS,
        ),
        (
            "journal-id-shown",
            "model/workers.py",
            "journal and hashlib.sha256(journal.encode()).hexdigest()[:32]",
            "journal",
            ACCESS,
        ),
        (
            "output-opened-as-root",
            "worker/keeper/outputs.py",
            "with acting_as(owner):",
            "with acting_as(own_account()):",
            USERS,
        ),
        (
            "output-read-as-root",
            "worker/spool.py",
            "with acting_as_user(part.user):",
            'with acting_as_user(""):',
            USERS,
        ),
        (
            "roots-groups-kept",
            "worker/keeper/spawning.py",
            "os.setgroups(account.groups)",
            "pass",
            USERS,
        ),
        (
            "anyones-job-as-root",
            "worker/keeper/launcher.py",
            "if account.uid == 0 and not launch.may_be_root:",
            "if False:",
            USERS,
        ),
    ]
]
