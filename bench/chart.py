"""The manual's chart, as SVG: a panel of bars for each comparison. Each panel has its own scale, from zero."""

from xml.sax.saxutils import escape

from bench.figures import number, runs_of

PANELS = (
    ("100 new Services", "create", lambda run: run["many.seconds"], " s"),
    ("Cycles to replace 200 Nodes, 100 Services", "roll", lambda run: run["rolled.cycles"], ""),
    ("New Service after a restart, 1,000 Services", "fleet", lambda run: run["newcomer.seconds"], " s"),
    ("Cycles when a Node joins 100 others", "join-100", lambda run: run["joined.cycles"], ""),
    ("Memory, 1,000 Services", "fleet", lambda run: run.megabytes, " MB"),
    ("Idle CPU, 1,000 Services", "fleet", lambda run: run.idle_percent, "% of a core"),
    ("New Ingress, 10 paths", "ingress", lambda run: run["made.seconds"], " s"),
    ("Terraform adds 20 members", "terraform", lambda run: run["added.seconds"], " s"),
)
MARGIN, PANEL, LABEL, BAR, ROW, HEAD = 20, 430, 125, 190, 22, 40
OURS, THEIRS, INK, FAINT = "#0969da", "#8c959f", "#1f2328", "#59636e"


def svg(results):
    parts, top = [], MARGIN
    for pair in zip(PANELS[::2], PANELS[1::2], strict=True):
        for column, panel in enumerate(pair):
            parts += _panel(results, *panel, MARGIN + column * PANEL, top)
        top += HEAD + ROW * max(len(runs_of(results, case)) for _, case, _, _ in pair)
    note = "Shorter is better. Model cloud with 2 s cycles and calls charged by size. Raised: 100 workers."
    parts.append(_text(MARGIN, top + 10, note, FAINT))
    width, height = 2 * (MARGIN + PANEL), top + 10 + MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img"',
            ' font-family="Helvetica, Arial, DejaVu Sans, sans-serif" font-size="13">',
            "<title>Moorage and the tools that it replaces</title>",
            f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
            *parts,
            "</svg>\n",
        ]
    )


def _panel(results, title, case, figure, unit, left, top):
    yield _text(left, top + 14, title, INK, ' font-size="14" font-weight="bold"')
    runs = runs_of(results, case)
    longest = max((figure(run) for run in runs if run), default=0) or 1
    for index, run in enumerate(runs):
        x, y, tool = left + LABEL, top + 24 + index * ROW, run.tool
        # The full names of two upstream tools would leave no room for bars.
        label = tool.label if len(tool.label) < 20 else "Upstream, raised" if tool.raised else "Upstream"
        yield _text(left, y + 13, label, INK)
        if not run:
            yield _text(x, y + 13, "not run", FAINT)
            continue
        length = max(1, round(BAR * figure(run) / longest))
        yield f'<rect x="{x}" y="{y}" width="{length}" height="16" fill="{THEIRS if tool.variable else OURS}"/>'
        yield _text(x + length + 6, y + 13, number(figure(run)) + unit, INK)


def _text(x, y, words, colour, more=""):
    return f'<text x="{x}" y="{y}" fill="{colour}"{more}>{escape(words)}</text>'
