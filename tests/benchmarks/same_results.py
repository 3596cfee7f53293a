"""Show that a change moves no result, on a wide seeded set of calls.

    python tests/benchmarks/same_results.py FILE [part ...]

The first run writes FILE. A later one, on other code, compares its own results with
those, and exits with 1 if any has changed. Numbers must agree to nine digits, and
text, pages and pictures exactly. An error counts as a result.
"""

import argparse
import dataclasses
import difflib
import pickle
import re
import sys
import warnings
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from same_results_calls import PARTS

ADDRESS = re.compile(r" at 0x\w+")  # in the repr of a function


def plain(value):
    """Reduce a result to lists, text and arrays, which any release can unpickle."""
    if dataclasses.is_dataclass(value):
        value = dataclasses.asdict(value)
    if isinstance(value, dict):
        return [[str(key), plain(item)] for key, item in value.items()]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return value.astype(float)
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, float | int | np.number):
        return np.array(value, dtype=float)
    return "".join(str(value))


def are_same(old, new):
    if type(old) is not type(new):
        return False
    if isinstance(old, list):
        return len(old) == len(new) and all(map(are_same, old, new))
    if isinstance(old, np.ndarray):
        return old.shape == new.shape and np.allclose(old, new, 1e-9, 1e-12, True)
    return ADDRESS.sub("", old) == ADDRESS.sub("", new)


def run(part, number):
    """Return the results of one case, by name."""
    warnings.simplefilter("ignore")
    name, calls = list(PARTS[part]().items())[number]
    results = {}
    for question, call in calls():
        try:
            result = call()
        except (ValueError, AttributeError, TypeError) as error:
            result = f"{type(error).__name__}: {error}"
        results[part, name, question] = plain(result)
    return results


def show_change(key, old, new):
    print(*key, sep=" / ")
    changes = difflib.unified_diff(str(old).splitlines(), str(new).splitlines(), n=0)
    for line in list(changes)[3:7]:
        print("   ", line[:200])


def compare(old, new):
    keys = dict.fromkeys([*old, *new])
    changed = [key for key in keys if not are_same(old.get(key), new.get(key))]
    for key in changed[:20]:
        show_change(key, old.get(key), new.get(key))
    print(f"{len(changed)} of {len(keys):,} results changed")
    return bool(changed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    batches = Parallel(arguments.jobs, backend="multiprocessing", batch_size=1)(
        delayed(run)(part, number)
        for part in arguments.parts
        for number in range(len(PARTS[part]()))
    )
    results = {key: result for batch in batches for key, result in batch.items()}
    if not arguments.file.exists():
        arguments.file.write_bytes(pickle.dumps(results))
        print(f"Wrote {len(results):,} results")
        sys.exit()
    stored = pickle.loads(arguments.file.read_bytes())
    stored = {key: stored[key] for key in stored if key[0] in arguments.parts}
    sys.exit(compare(stored, results))
