"""The notebooks' set-up cell, in an environment like Colab's: an old jax with its CUDA plugin."""

import json
import os
import re
import subprocess
import sysconfig
import venv
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[2]
CELLS = {nbformat.read(path, 4).cells[2].source for path in ROOT.glob("notebooks/*.ipynb")}
JAX = ["jax", "jaxlib", "jax-cuda12-plugin", "jax-cuda12-pjrt"]


def test_every_notebook_has_the_same_cell():
    assert len(CELLS) == 1


@pytest.fixture
def python(tmp_path):
    """An interpreter with the old jax, and links to our other packages to save their download."""
    venv.create(tmp_path / "venv")
    packages = next(tmp_path.glob("venv/lib/*/site-packages"))
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        # PyTorch's CUDA libraries are of another release than the plugin's, and would crash it.
        if not re.match("jax(?!typing)|nvidia", path.name):
            (packages / path.name).symlink_to(path)
    python = tmp_path / "venv/bin/python"
    old = [f"{name}==0.7.2" for name in JAX]
    subprocess.run([python, "-m", "pip", "install", "-q", "--no-deps", *old], check=True)
    return python


def test_the_plugin_follows_jax_and_a_lost_gpu_stops_the_notebook(python, tmp_path):
    (tmp_path / "clone").symlink_to(ROOT)
    (tmp_path / "cell.ipy").write_text(*CELLS)
    # pip must not replace a linked package, which is ours.
    pip = [python, "-m", "pip"]
    listed = subprocess.check_output([*pip, "list", "--format=freeze"], text=True).splitlines()
    kept = [line for line in listed if line.split("==")[0] not in JAX]
    (tmp_path / "kept.txt").write_text("\n".join(kept))
    ours = "JAX_PLATFORMS", "PYTHONPATH", "VIRTUAL_ENV"  # IPython would import from the last.
    env = {name: value for name, value in os.environ.items() if name not in ours}
    env |= {"PIP_CONSTRAINT": str(tmp_path / "kept.txt"), "PIP_NO_COMPILE": "0"}

    def run_cell():
        command = [python, "-m", "IPython", "--colors=nocolor", "cell.ipy"]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    output = run_cell()
    listed = json.loads(subprocess.check_output([*pip, "list", "--format=json"]))
    versions = {each["name"].replace("_", "-"): each["version"] for each in listed}
    assert "jaxconv" in versions, output
    assert {versions[name] for name in JAX} == {versions["jax"]} != {"0.7.2"}
    assert f"jax {versions['jax']} on cpu" in output

    # A driver's tool is there, and JAX still finds no GPU.
    (python.parent / "nvidia-smi").touch(0o755)
    env["PATH"] = f"{python.parent}{os.pathsep}{env['PATH']}"
    assert "RuntimeError: JAX cannot use this machine's accelerator" in run_cell()
