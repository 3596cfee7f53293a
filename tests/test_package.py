"""The layers import one way, and the extras are optional."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import skroc

LAYERS = [
    "_validation",
    "_costs",
    "_roc",
    "_cv",
    "_scoring",
    "_stats",
    "_rules",
    "_results",
    "_plot",
    "_render",
    "_report",
    "_estimators",
    "_persistence",
]
# These import nothing of ours, so any layer may use them.
LEAVES = {"skroc._persistence.records", "skroc._version"}


def imports():
    """Yield each module's name, with each of its `from ... import` statements."""
    for path in Path(skroc.__file__).parent.glob("_*/*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield f"skroc.{path.parent.name}.{path.stem}", node


def our_imports():
    """Yield the pairs of modules, but for imports that wait until a call."""
    for module, node in imports():
        is_ours = node.module.startswith("skroc.") and node.module not in LEAVES
        if is_ours and node.col_offset == 0:
            yield module, node.module


def test_each_layer_imports_only_the_ones_before_it():
    def layer(module):
        return LAYERS.index(module.split(".")[1])

    pairs = list(our_imports())
    assert pairs
    assert [pair for pair in pairs if layer(pair[1]) > layer(pair[0])] == []


def test_no_two_modules_import_each_other():
    graph = {}
    for module, imported in our_imports():
        graph.setdefault(module, set()).add(imported)
    assert set(TopologicalSorter(graph).static_order()) >= set(graph)


def test_one_private_name_comes_from_scikit_learn():
    private = [
        alias.name
        for _, node in imports()
        for alias in node.names
        if str(node.module).startswith("sklearn")
        and "._" in f"{node.module}.{alias.name}"
    ]
    assert set(private) == {"_safe_indexing"}


WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["matplotlib", "dask", "distributed"]))
import skroc
from sklearn.naive_bayes import GaussianNB

X, y = [[row] for row in range(20)], [0] * 10 + [1] * 10
print(skroc.ROCAggregator(GaussianNB()).fit(X, y).confidence_interval().estimate)
skroc.CostSensitiveThresholdClassifier(GaussianNB()).fit(X, y).plot()
"""


def test_without_the_extras_only_drawing_fails_and_names_its_extra():
    run = subprocess.run(
        [sys.executable, "-c", WITHOUT_EXTRAS], capture_output=True, text=True
    )
    assert run.stdout == "1.0\n"
    assert run.stderr.endswith("Install skroc with its 'plot' extra, skroc[plot].\n")
