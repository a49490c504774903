"""The commands of manual/pytorch.md and manual/transformers.md, as they are printed.

They run in a copy of the checkout, with the package installed in a new environment outside it.
That environment borrows PyTorch from this one, so that nothing is downloaded.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from common import ROOT, Case, free_port, off_the_sphere

import normtx

MANUAL = ROOT / "examples" / "manual"
PARTS = re.compile(
    r"Save this as `(?P<name>\S+)`:\n\n```python\n(?P<code>.*?)```"
    r"|```text\n(?P<output>.*?)```"
    r"|```.*?```"
    r"|\n    (?P<command>[^\n]+)",
    re.DOTALL,
)


def without_numbers(text):
    return re.sub(r"\d+\.\d+(e-\d+)?", "N", text)


class Pages(Case):
    def enter_a_clone(self):
        self.environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "BUILD")}
        self.environment |= {
            "PATH": f"{self.folder}/venv/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PIP_NO_INDEX": "1",
            "PIP_NO_BUILD_ISOLATION": "false",  # which to pip means that there is none
            "PIP_NO_DEPS": "1",
            "PET_MASTER_ADDR": "127.0.0.1",
            "PET_MASTER_PORT": str(free_port()),
            "GLOO_SOCKET_IFNAME": "lo",
            "MAKEFLAGS": "-s CFLAGS=-O1 OPENMP=0",
        }
        self.shell(f"'{sys.executable}' -m venv --system-site-packages venv")
        litter = shutil.ignore_patterns("build", "__pycache__", "*.egg-info", ".*", "golden")
        shutil.copytree(ROOT, "clone", ignore=litter)
        os.chdir("clone")
        self.shell("git init -q && git add examples/pytorch")
        self.shell("git -c user.name=test -c user.email=test@localhost commit -qm test")

    def shell(self, command):
        done = subprocess.run(command, shell=True, env=self.environment, capture_output=True)
        self.assertEqual(done.returncode, 0, f"{command}\n{(done.stdout + done.stderr).decode()}")
        return done.stdout.decode()

    def follow(self, page):
        """What a page shows as output must be what its last command printed, but for rounding."""
        printed = ""
        for part in PARTS.finditer(page):
            if part["name"]:
                Path(part["name"]).write_text(part["code"])
            elif part["output"]:
                self.assertIn(without_numbers(part["output"]), without_numbers(printed))
            elif part["command"] and part["command"].startswith("pip install"):
                self.shell("pip uninstall -qy normtx")  # each way must work alone
                self.shell(part["command"])
                self.shell("python -m normtx --help")
            elif part["command"]:
                printed = self.shell(part["command"])

    def test_both_pages(self):
        self.enter_a_clone()
        self.follow((MANUAL / "pytorch.md").read_text())
        self.assertLess(off_the_sphere(normtx.load("back.safetensors")), 1e-6)

        self.shell("make build/train build/eval build/sample")
        shutil.rmtree("examples")  # only the installed package is left
        for placement in ("peri", "ngpt", "post"):
            with self.subTest(placement):
                self.shell("rm -rf my* tuned.safetensors")
                page = (MANUAL / "transformers.md").read_text()
                self.follow(page.replace("--placement peri", f"--placement {placement}"))
                self.assertEqual(normtx.load("tuned.safetensors").config.placement, placement)
                self.assertLess(self.loss("tuned.safetensors"), self.loss("my.safetensors"))

    def test_the_page_shows_the_twin_that_is_in_examples(self):
        shown = (MANUAL / "pytorch.md").read_text().split("```python\n")[2].split("```")[0]
        self.assertIn(shown, (ROOT / "examples" / "my_placement.py").read_text())

    def test_the_package_has_the_headers_version(self):
        project = tomllib.loads((ROOT / "examples" / "pytorch" / "pyproject.toml").read_text())
        self.assertIn(
            f"normtx.h {project['project']['version']} ", (ROOT / "normtx.h").read_text()[:100]
        )
