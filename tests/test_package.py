"""The layers import one way, and the extras are optional."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import skroc

LAYERS = [
    "_inputs",
    "_curve",
    "_folds",
    "_metrics",
    "_inference",
    "_rules",
    "_plot",
    "_reports",
    "_decision",
    "_averaging",
    "_persistence",
]
FORBIDDEN = {("_averaging", "_decision")}


def imports():
    for path in Path(skroc.__file__).parent.glob("_*/*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield path.parent.name, node


def test_each_layer_imports_only_the_ones_before_it():
    edges = {
        (layer, node.module.split(".")[0])
        for layer, node in imports()
        if node.level == 2 and node.module != "_persistence.records"
    }
    assert all(LAYERS.index(used) < LAYERS.index(layer) for layer, used in edges)
    assert edges
    assert not edges & FORBIDDEN


def test_no_two_modules_import_each_other():
    graph = {}
    for path in Path(skroc.__file__).parent.glob("_*/*.py"):
        nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        graph[path.parent.name, path.stem] = {
            (path.parent.name, node.module)
            for node in nodes
            if isinstance(node, ast.ImportFrom)
            and node.level == 1
            and node.module
            and node.col_offset == 0
        }
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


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
