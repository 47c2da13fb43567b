"""The jobs that could start now, in one line for each shape, and the lines in their order."""

from sortedcontainers import SortedDict

from xce.model.claims import Account
from xce.model.tiers import Tier
from xce.state.numbers import Numbers
from xce.state.shapes import Shape

# For each account, the first turn of each of its lines.
Level = dict[Account, Numbers]


class Pending:
    """A pass can so begin at the front, and cost by how far it gets."""

    def __init__(self) -> None:
        self.lines: dict[Shape, Numbers] = {}
        self.levels: dict[str, SortedDict[int, Level]] = {}  # By queue, and by `Shape.level`.
        self.lines_in = dict.fromkeys(Tier, 0)
        self.led_by: dict[int, Shape] = {}  # By its line's first turn.

    def add(self, shape: Shape, turn: int) -> None:
        line = self.lines.get(shape)
        if line is None:
            line = self.lines[shape] = Numbers()
            self.lines_in[shape.account.tier] += 1
            if (levels := self.levels.get(shape.account.queue)) is None:
                levels = self.levels[shape.account.queue] = SortedDict()
            level = levels.setdefault(shape.level, {})
            if (firsts := level.get(shape.account)) is None:
                firsts = level[shape.account] = Numbers()
            firsts.add(turn)
            self.led_by[turn] = shape
        elif turn < line.first:
            self._replace_first(line.first, turn)
        line.add(turn)

    def remove(self, shape: Shape, turn: int) -> None:
        line = self.lines[shape]
        line.remove(turn)
        if turn not in self.led_by:
            return
        if line:
            self._replace_first(turn, line.first)
            return
        del self.lines[shape], self.led_by[turn]
        account, levels = shape.account, self.levels[shape.account.queue]
        self.lines_in[account.tier] -= 1
        level = levels[shape.level]
        level[account].remove(turn)
        if not level[account]:
            del level[account]
        if not level:
            del levels[shape.level]
        if not levels:
            del self.levels[account.queue]

    def _replace_first(self, old: int, new: int) -> None:
        shape = self.led_by[new] = self.led_by.pop(old)
        firsts = self.levels[shape.account.queue][shape.level][shape.account]
        firsts.add(new)
        firsts.remove(old)
