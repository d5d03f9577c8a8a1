"""The notebooks run from top to bottom. JAXCONV_SAVE_NOTEBOOKS=1 refreshes their stored outputs."""

import os
import re
from pathlib import Path

import nbclient
import nbformat

FOLDER = Path(__file__).parents[2] / "notebooks"


def run(name):
    notebook = nbformat.read(FOLDER / name, 4)
    options = {"record_timing": False, "coalesce_streams": True}
    nbclient.execute(notebook, cwd=FOLDER, timeout=180, **options)
    if os.environ.get("JAXCONV_SAVE_NOTEBOOKS"):
        for cell in notebook.cells:  # Warnings and progress bars would record this machine's paths.
            if "outputs" in cell:
                cell.outputs = [out for out in cell.outputs if out.get("name") != "stderr"]
        nbformat.write(notebook, FOLDER / name)
    return "".join(
        out.get("text", "") for cell in notebook.cells for out in cell.get("outputs", ())
    )


def test_tour():
    assert len(re.findall(r"lax +[\d.]+ ms", run("1_tour.ipynb"))) == 3


def test_port():
    probability = re.search(r"class 285: ([\d.]+)%", run("2_port_resnet.ipynb"))
    assert float(probability[1]) > 90


def test_training():
    accuracy = re.search(r"averaged: +([\d.]+)%", run("3_train_fractional.ipynb"))
    assert float(accuracy[1]) > 95


def test_accelerate():
    output = run("4_accelerate_flax.ipynb")
    plain, accelerated = map(float, re.findall(r"last loss ([\d.]+)", output))
    assert abs(accelerated - plain) < 1e-3 * plain
    assert "conv_transpose" in output
