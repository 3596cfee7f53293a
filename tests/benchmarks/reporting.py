"""Markdown tables, ready for the docs."""


def print_table(title, rows):
    names = list(rows[0])
    lines = [names, ["---"] * len(names), *(row.values() for row in rows)]
    print(f"\n### {title}\n")
    for line in lines:
        print("| " + " | ".join(map(str, line)) + " |", flush=True)
