"""Rules for the package as a whole."""

import ast
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import grnscape as gs

SOURCE = Path(gs.__file__).parent
PUBLIC = ["pp", "tl", "get", "pl", "datasets", "metrics"]
LAYERS = [{"_core"}, {"_math"}, {"_io"}, {"_input"}, {"_results"}, {"_methods"}, set(PUBLIC) - {"pl"}, {"pl"}]
FUNCTIONS = {
    f"{module}.{name}": getattr(getattr(gs, module), name)
    for module in PUBLIC
    for name in getattr(gs, module).__all__
    if name[0] != "_"
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def own_imports():
    """Each module's path within the package, and the parts of each name that it imports from the package."""
    for path in SOURCE.glob("*/**/*.py"):
        names = [name.split(".") for name in imports(path)]
        yield path.relative_to(SOURCE).parts, [name[1:] for name in names if name[0] == "grnscape"]


def test_imports_point_down():
    height = {package: level for level, packages in enumerate(LAYERS) for package in packages}
    upward = [(a, b) for a, names in own_imports() for b in names if b[0] != a[0] and height[b[0]] >= height[a[0]]]
    assert not upward


def test_methods_never_import_one_another():
    assert not [(a, b) for a, names in own_imports() for b in names if a[0] == b[0] == "_methods" and a[1] != b[1]]


def test_numerics_see_arrays_only():
    for path in SOURCE.glob("_*/**/*.py"):
        if not (path.parent.name in ("_input", "_results", "linking") or path.stem.endswith(("inputs", "outputs"))):
            assert not {name.split(".")[0] for name in imports(path)} & {"anndata", "mudata", "scanpy"}, path


def test_heavy_libraries_load_only_when_needed():
    program = """
import sys, grnscape as gs
assert not {"anndata", "numba", "matplotlib"} & set(sys.modules)
gs.tl.cespgrn, gs.tl.ggeraphf, gs.get.network, gs.pl.edge_spatial
print(*{"scanpy", "torch", "pyro", "gseapy", "distributed"} & set(sys.modules))
"""
    assert (
        subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True).stdout.strip() == ""
    )


def test_both_methods_load_where_compiled_code_cannot_be_cached():
    nowhere = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    program = "import grnscape as gs; gs.tl.cespgrn, gs.tl.ggeraphf, gs.tl.hubs, gs.pp.link_motifs"
    assert subprocess.run([sys.executable, "-c", program], env=nowhere).returncode == 0


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_parameter_is_documented_and_options_are_keywords(name):
    parameters, doc = inspect.signature(FUNCTIONS[name]).parameters, inspect.getdoc(FUNCTIONS[name])
    documented = {word for line in re.findall(r"^(\w+(?:, \w+)*)\n {4}\S", doc, re.M) for word in line.split(", ")}
    assert documented == set(parameters)
    assert sum(parameter.kind != parameter.KEYWORD_ONLY for parameter in parameters.values()) <= 3
    if "data" in parameters:
        assert next(iter(parameters)) == "data"
        assert parameters["rna_mod"].default == "rna"
    if "rng" in parameters:
        assert parameters["rng"].default == 0
    if name.startswith(("tl.", "pp.")):
        assert parameters["copy"].default is False
        assert "key_added" in parameters or name.startswith("pp.")
