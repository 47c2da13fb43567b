"""The tokens that admins have made, and the revocations of those in controller.toml."""

from xce.model.tokens import DAEMON_ROLES, Token


class TokenTable:
    def __init__(self) -> None:
        self.rows: dict[str, Token] = {}  # By id.
        self.of_daemons: dict[str, Token] = {}  # Those that are not revoked.
        self.revocations = 0  # Not stored. It tells that connections need another look.

    def put(self, token: Token) -> None:
        self.rows[token.id] = token
        if token.revoked_ms:
            self.revocations += 1
            self.of_daemons.pop(token.id, None)
        elif token.role in DAEMON_ROLES:
            self.of_daemons[token.id] = token

    def is_revoked(self, token_id: str) -> bool:
        token = self.rows.get(token_id)
        return token is not None and token.revoked_ms > 0

    def drop_dead(self, now_ms: int) -> int:
        """A revoked one of controller.toml stays, or it would count again."""
        dead = [
            each for each in self.rows.values() if each.created_ms and not each.is_valid(now_ms)
        ]
        for token in dead:
            del self.rows[token.id]
            self.of_daemons.pop(token.id, None)
        return len(dead)
