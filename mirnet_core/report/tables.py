"""Tables as Markdown and LaTeX, in which users' text stays text. A table of cells has its header first."""

import re

import numpy as np

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$", "−": "$-$"}
LATEX |= {sign: f"\\{sign}" for sign in "&%$#_{}"} | {sign: f"${sign}$" for sign in "<>|"}


def show(form: str, *values: float) -> str:
    """The values in this format, with real minus signs. It is empty if any value is undefined."""
    return form.format(*values).replace("-", "−") if np.isfinite(values).all() else ""


def show_p(p: float) -> str:
    return "<0.001" if p < 0.001 else show("{:.3f}", p)


def as_markdown(cells: list[list[str]]) -> str:
    header, *rows = [[plain_markdown(cell) for cell in row] for row in cells]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def plain_markdown(text: str) -> str:
    """Escape Markdown's signs. `]` ends a link only if a bracket follows, and `<` before a digit starts no tag."""
    return re.sub(r"[\\`*_>|&]|<(?!\d)|\](?=[(\[:])", r"\\\g<0>", " ".join(text.splitlines()))


def as_latex(cells: list[list[str]], caption: str) -> str:
    escapes = str.maketrans(LATEX)
    # In braces, or a name that starts with [ or * would be read as part of the line break before it.
    header, *rows = (" & ".join(f"{{{cell.translate(escapes)}}}" for cell in row) + r" \\" for row in cells)
    lines = [r"\begin{table}", r"\centering\small", rf"\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}", r"\hline"]
    lines += [header, r"\hline", *rows, r"\hline", r"\end{tabular}", rf"\caption{{{caption.translate(escapes)}}}"]
    return "\n".join([*lines, r"\end{table}", ""])
