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
LAYERS = [
    {"_runtime", "_compile"},
    {"_cespgrn", "_ggeraphf", "_genome"},
    {"_stats"},
    {"_data"},
    set(PUBLIC) - {"pl"},
    {"pl"},
]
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


def test_imports_point_down_and_numerics_see_arrays_only():
    height = {package: level for level, packages in enumerate(LAYERS) for package in packages}
    for path in SOURCE.glob("*/*.py"):
        package = path.parent.name
        for top, below, *_ in (f"{name}.".split(".") for name in imports(path)):
            if top == "grnscape" and below != package:
                assert height[below] < height[package], f"{path} imports {below}"
            assert top not in ("anndata", "mudata", "scanpy") or height[package] >= height["_data"], path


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
