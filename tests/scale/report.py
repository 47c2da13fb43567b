"""Figures beside their targets."""

WORDS = {True: "met", False: "missed", None: ""}


class Report:
    """Prints each figure as it comes."""

    def __init__(self, scenario, size):
        self.scenario, self.size = scenario, size
        self.figures, self.phases, self.failure = {}, {}, None
        print(f"\n== {scenario}, at size {size:g}", flush=True)

    def scaled(self, full, least=1):
        return max(least, round(full * self.size))

    def add(self, name, value, unit="", at_most=None, note="", grows=False):
        """A figure that `grows` is a time or an amount of memory, to compare between sizes."""
        assert name not in self.figures, name
        met = None if at_most is None else value <= at_most
        self.figures[name] = {
            "value": value,
            "unit": unit,
            "at_most": at_most,
            "met": met,
            "note": note,
            "grows": grows,
        }
        number = f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"
        target = "" if at_most is None else f"at most {at_most:.4g}"
        line = f"{name:<44}{number:>11} {unit:<6}{target:<15}{WORDS[met]:<7}{note}"
        print(line.rstrip(), flush=True)


def growth(small, large):
    """Time and memory may grow no faster than the work."""
    report = Report(f"{large.scenario}: growth from size {small.size:g}", large.size)
    for name, figure in large.figures.items():
        if figure["grows"] and (before := small.figures.get(name, {}).get("value")):
            note = f"{before:,.2f} to {figure['value']:,.2f} {figure['unit']}"
            report.add(name, figure["value"] / before, "times", large.size / small.size, note)
    return report
