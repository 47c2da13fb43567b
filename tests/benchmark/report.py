"""A run's results as text."""

from tests.benchmark.figures import MEASURES, TARGETS, best, figure, judge, median


def report(results):
    sections = (_systems, _figures, _targets, _problems)
    return "\n\n".join(filter(None, ("\n".join(section(results)) for section in sections)))


def _systems(results):
    for name, facts in results["systems"].items():
        yield f"{name} {facts['version']}"
        for fact in ("acknowledged", "client", "tuning"):
            if facts[fact]:
                yield f"  {fact + ':':<14}{facts[fact]}"


def _figures(results):
    yield f"{'':<26}{'median':>9}  {'range':<22}{'samples':>7}  XCE / it"
    for key, measure in MEASURES.items():
        if rows := [each for each in results["series"] if each["measure"] == key]:
            yield f"{measure.workload}: {measure.title}, {measure.unit}"
            yield from (_row(results, series) for series in rows)


def _row(results, series):
    samples, name = series["samples"], series["system"]
    label = name + ", tuned" * (series["settings"] == "tuned")
    spread = f"{figure(min(samples))} to {figure(max(samples))}"
    row = f"  {label:<24}{figure(median(series)):>9}  {spread:<22}{len(samples):>7}"
    if name != "XCE" and (ours := best(results, series["measure"], "XCE")) and median(series):
        row += f"  {figure(median(ours) / median(series)):>8}"
    return row + "  (stopped at the time cap)" * series["is_capped"]


def _targets(results):
    yield "Targets, each against the peer's better settings"
    for target in TARGETS:
        if not (ours := best(results, target.measure, "XCE")):
            continue
        measure, judged = MEASURES[target.measure], judge(results, target)
        value = ""
        if judged["value"] is not None:
            value = figure(judged["value"]) + " x" * bool(target.peer)
        if measure.workload == "W4" and not target.peer:
            value += f", worst {figure(max(ours['samples']))}"
        label = f"{measure.workload} {measure.title}"
        yield f"  {label:<35}{target!s:<35}{value:<19}{judged['verdict']}"


def _problems(results):
    for name, reason in results["skipped"].items():
        yield f"Skipped {name}: {reason}"
    for each in results["failures"]:
        yield (
            f"FAILED: {each['system']}, {each['settings']}, {each['step']}: {each['failure']}\n"
            f"  Its logs are in {each['directory']}"
        )
