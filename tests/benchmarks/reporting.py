"""Tables of results: printed as Markdown, and saved as CSV if a folder is named."""

import os
import re
import sys
from pathlib import Path

import pandas as pd


def print_table(title, rows):
    names = list(rows[0])
    lines = [names, ["---"] * len(names), *([*row.values()] for row in rows)]
    print(f"\n### {title}\n")
    for line in lines:
        print("| " + " | ".join(map(str, line)) + " |", flush=True)

    if folder := os.environ.get("SKROC_BENCHMARK_TABLES"):
        script = Path(sys.argv[0]).stem
        subject = "_".join(re.findall(r"[a-z0-9]+", title.lower()))
        table = pd.DataFrame(lines[2:], columns=names)
        table.to_csv(Path(folder) / f"{script}-{subject}.csv", index=False)
