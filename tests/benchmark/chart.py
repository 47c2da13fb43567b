"""A run's results as SVG: a panel of bars for each measure, on a linear scale."""

from xml.sax.saxutils import escape

from tests.benchmark.figures import MEASURES, best, figure, median

WIDTH, MARGIN, GUTTER = 880, 24, 32
PANEL = (WIDTH - 2 * MARGIN - GUTTER) // 2
LABEL, VALUE, ROW, BAR, HEADING = 94, 112, 22, 14, 54
# The chart brings its own background, since a page's theme need not be the browser's.
STYLE = """
text { font: 13px system-ui, 'Segoe UI', 'DejaVu Sans', sans-serif; fill: #1f2328 }
.paper { fill: #ffffff; stroke: #d1d9e0 } .note { fill: #59636e; font-size: 11px }
.strong { font-weight: 600 } .ours { fill: #0969da } .theirs { fill: #b6bfc9 }
.range { stroke: #1f2328; fill: none }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .paper { fill: #0d1117; stroke: #3d444d } .note { fill: #9198a1 }
  .ours { fill: #4493f8 } .theirs { fill: #59636e } .range { stroke: #f0f6fc }
}
"""


def chart(results):
    panels = [(key, rows) for key in MEASURES if (rows := _rows(results, key))]
    parts, top = [], MARGIN
    for first in range(0, len(panels), 2):
        pair = panels[first : first + 2]
        for column, (key, rows) in enumerate(pair):
            parts += _panel(MEASURES[key], rows, MARGIN + column * (PANEL + GUTTER), top)
        top += HEADING + ROW * max(len(rows) for _, rows in pair)
    versions = ", ".join(f"{name} {each['version']}" for name, each in results["systems"].items())
    notes = (
        "Bars are medians and lines are ranges. Each peer is shown with the better of its default "
        "and tuned settings.",
        "XCE, Nomad and etcd sync a write on a majority before they acknowledge it. "
        "The others do not.",
        f"{versions}, on {results['host']['cores']} cores.",
    )
    parts += (_text(MARGIN, top + 8 + 16 * row, note, "note") for row, note in enumerate(notes))
    height = top + 16 * len(notes) + MARGIN // 2
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
            f'width="{WIDTH}" height="{height}" role="img">',
            "<title>XCE beside other systems</title>",
            f"<style>{STYLE}</style>",
            f'<rect class="paper" x="0.5" y="0.5" width="{WIDTH - 1}" height="{height - 1}" '
            'rx="8"/>',
            *parts,
            "</svg>\n",
        ]
    )


def _rows(results, key):
    rows = [series for name in results["systems"] if (series := best(results, key, name))]
    if key == "submits-many" and rows and (store := best(results, "submits-64", "etcd")):
        rows.append(store | {"remark": "64 in flight"})
    return sorted(rows, key=median, reverse=MEASURES[key].is_rate)


def _panel(measure, rows, left, top):
    better = "more" if measure.is_rate else "less"
    yield _text(left, top + 12, measure.title, "strong")
    yield _text(left, top + 27, f"{measure.unit}, {better} is better", "note")
    scale = (PANEL - LABEL - VALUE) / (max(max(each["samples"]) for each in rows) or 1)
    for number, series in enumerate(rows):
        is_ours, start, y = series["system"] == "XCE", left + LABEL, top + 37 + number * ROW
        low, high = (start + scale * edge(series["samples"]) for edge in (min, max))
        yield _text(left, y + 12, series["system"], "strong" * is_ours)
        yield (
            f'<rect class="{"ours" if is_ours else "theirs"}" x="{start}" y="{y}" '
            f'width="{max(scale * median(series), 1.5):.1f}" height="{BAR}" rx="2"/>'
        )
        if high - low > 3:
            yield f'<path class="range" d="M{low:.1f} {y + 4}v6m0-3H{high:.1f}m0-3v6"/>'
        remark = series.get("remark") or "tuned" * (series["settings"] == "tuned")
        aside = remark and f'<tspan class="note" dx="5">{remark}</tspan>'
        yield _text(high + 7, y + 12, figure(median(series)), "strong" * is_ours, aside)


def _text(x, y, words, style, markup=""):
    return f'<text class="{style}" x="{x:.0f}" y="{y}">{escape(words)}{markup}</text>'
