"""Sphinx settings. Build with ``sphinx-build -W docs docs/_build``."""

import os
import shutil
from pathlib import Path

import grnscape

DOCS = Path(__file__).parent

project = "grnscape"
author = copyright = "The grnscape developers"
release = grnscape.__version__

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
exclude_patterns = ["_build", "jupyter_execute"]
default_role = "literal"

autodoc_typehints = "none"
napoleon_google_docstring = False
# The Returns sections are prose, which napoleon would otherwise read as a list of types.
napoleon_custom_sections = ["Returns"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

# Every tutorial reads public data, which the build must not download. Without it, the saved outputs are shown.
has_data = bool(folder := os.environ.get("GRNSCAPE_DATA")) and Path(folder).is_dir()
if has_data:
    os.environ["GRNSCAPE_DATA"] = str(Path(folder).resolve())  # notebooks run in a folder of their own
nb_execution_mode = "force" if has_data else "off"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_show_tb = True
nb_execution_timeout = 900
nb_merge_streams = True

html_theme = "sphinx_book_theme"
html_title = "grnscape"

# Sphinx reads nothing outside its source folder. Copies keep their dates, so unchanged notebooks do not run again.
copies = DOCS / "generated" / "tutorials"
shutil.rmtree(copies, ignore_errors=True)
copies.mkdir(parents=True)
for notebook in (DOCS.parent / "tutorials").glob("*.ipynb"):
    shutil.copy2(notebook, copies)
