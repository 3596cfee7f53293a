"""From format 3 to format 4: reports, whose measures and alerts were mere text."""

import re

from skroc._persistence.records import Record, State, stored_as
from skroc._results.measure_key import MeasureKey
from skroc._results.section import Section

_MEASURE_NAME = re.compile(r"(\w+)(?:\[(.*)\])?", re.DOTALL)
_FACT_TOPICS = {"Rule: ": "rule", "Floors: ": "rule", "Segments: ": "segments"}


def report_from_3(state: State) -> State:
    """Split the contents into results, their table, the methods and the differences."""
    contents = state["contents"]
    sections = contents["sections"]
    for section in sections:
        if section.name in _SECTION_CHANGES:
            _SECTION_CHANGES[section.name](section)

    def keys(names: list[str] | Record) -> Record:
        if isinstance(names, Record):  # from format 2, and still to be listed
            return names
        return Record("measures of format 3", names=names, sections=sections)

    table = Record(
        "estimate table",
        models=contents["models"],
        segments=contents["segments"],
        sections=sections,
        n_rows=contents["n_rows"],
        segment_sizes=contents["sizes"],
        measures=keys(contents["measures"]),
        columns=contents.get("columns", {}),
    )
    results = Record(
        "results",
        title=contents["title"],
        table=table,
        printed=keys(contents["shown"]),
        compared=keys(contents.get("compared") or []),
        facts=list(map(_fact, contents["facts"])),
        alerts=[Record("alert", text=text) for text in contents.get("alerts", [])],
        checks=[],
        reversed_models=[],
        background=[f"{contents['title']}.", *contents["facts"], *contents["setting"]],
        references=contents.get("references", []),
        limits=contents.get("limits", {}),
        positive_name=contents.get("positive", "positive"),
        rule_picture=contents.get("picture"),
        roc_picture=_roc_picture(contents["curves"], contents["curve_options"]),
        incomparable=contents.get("incomparable", []),
    )
    methods = contents.get("methods")
    return {
        "results": results,
        "methods": None if methods is None else _methods(methods),
        "differences": contents.get("differences"),
    }


@stored_as("measures of format 3")
def _measures_by_name(names: list[str], sections: list[Section]) -> list[MeasureKey]:
    """Look names up. Where a metric had that of a rule's rate, it took its place."""
    by_name = {key.name: key for section in sections for key in section.titles}
    return [by_name[name] for name in dict.fromkeys(names)]


def _fact(text: str) -> Record:
    topics = (topic for start, topic in _FACT_TOPICS.items() if text.startswith(start))
    return Record("fact", text=text, topic=next(topics, "rows"))


def _methods(text: str) -> Record:
    lines, _, references = text.partition("\n\nReferences\n")
    return Record(
        "methods", lines=lines.split("\n"), references=references.splitlines()
    )


def _roc_picture(curves: State, display_options: State) -> Record | None:
    if not curves:
        return None
    ((name, curve),) = curves.items()
    return Record(
        "roc picture",
        curve=curve,
        name=name,
        threshold=display_options["threshold"],
        greater_is_positive=display_options["greater_is_positive"],
    )


def _test_set_rankings(section: Record) -> None:
    rows = section.pop("rows")
    codes = rows["codes"]
    if rows["multi_class"] is None:
        labels = Record("labels", classes=[False, True], codes=codes, positive=1)
    else:
        labels = Record("labels", classes=list(range(codes.max() + 1)), codes=codes)
        for procedure in section["procedures"].values():
            procedure |= {
                "multi_class": rows["multi_class"],
                "average": rows["average"],
            }
    section |= {"labels": labels, "scores": rows["columns"], "units": rows["units"]}


def _calibration(section: Record) -> None:
    section["is_reweighted"] = section.pop("is_restated")


def _risk_check(section: Record) -> None:
    titles = section.pop("titles")
    section["measures"] = list(map(_monitoring_key, titles))
    section["descriptions"] = list(titles.values())
    section["totals"] = [section["totals"][name] for name in titles]


def _monitoring_key(name: str) -> Record:
    match = _MEASURE_NAME.fullmatch(name)
    assert match is not None
    arguments = () if match[2] is None else (match[2],)
    return Record(
        "measure key", source="monitoring", family=match[1], arguments=arguments
    )


_SECTION_CHANGES = {
    "Calibration": _calibration,
    "RiskCheck": _risk_check,
    "TestSetRankings": _test_set_rankings,
}
