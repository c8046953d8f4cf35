"""Bars as SVG, since the plain install has no plotting library."""

from collections.abc import Mapping
from html import escape

WIDTH, LABELS, ROW = 760, 300, 26


def bar_chart(panels: Mapping[str, Mapping[str, float]]) -> str:
    parts, y = [], 0
    for title, bars in panels.items():
        parts.append(f'<text x="12" y="{(y := y + ROW + 12)}" font-weight="bold">{escape(title)}</text>')
        for name, value in bars.items():
            y, length = y + ROW, (WIDTH - LABELS - 70) * max(value, 0) / max(bars.values())
            parts.append(
                f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{escape(name)}</text>'
                f'<rect x="{LABELS}" y="{y - 14}" width="{length:.0f}" height="18" fill="#21618c"/>'
                f'<text x="{LABELS + length + 6:.0f}" y="{y}">{value:.1f}</text>'
            )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y + 20}"'
        ' font-family="sans-serif" font-size="14">'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(parts)}</svg>\n'
    )
