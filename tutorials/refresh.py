"""Execute the notebooks that are named, or else all and overview.py, and save them with compact outputs."""

import base64
import io
import runpy
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

FOLDER = Path(__file__).resolve().parent


def compact(png: bytes) -> bytes:
    """Return the image with a palette of 256 colours, which makes it several times smaller."""
    image = Image.open(io.BytesIO(png)).convert("RGB")
    image = image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
    buffer = io.BytesIO()
    image.save(buffer, "png", optimize=True)
    return buffer.getvalue()


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as scratch:
        NotebookClient(notebook, record_timing=False, coalesce_streams=True).execute(cwd=scratch)

    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec, "language_info": {"name": "python"}}
    for cell in notebook.cells:
        if cell.cell_type != "code":
            continue
        outputs, cell.outputs = cell.outputs, []
        for output in outputs:
            data = output.get("data", {})
            if output.get("name") == "stderr":  # warnings hold this machine's paths, so they go to the terminal
                print(output.text, file=sys.stderr)
            elif "application/vnd.jupyter.widget-view+json" not in data:  # a progress bar
                if "image/png" in data:
                    data["image/png"] = base64.b64encode(compact(base64.b64decode(data["image/png"]))).decode()
                cell.outputs.append(output)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    named = [Path(name) for name in sys.argv[1:]]
    for path in named or sorted(FOLDER.glob("*.ipynb")):
        refresh(path)
        print(f"{path.name}: {path.stat().st_size // 1000} kB")
    if not named:
        overview = runpy.run_path(str(FOLDER / "overview.py"))["PATH"]
        overview.write_bytes(compact(overview.read_bytes()))
