"""The golden files against the PyTorch model, and the library against fresh ones."""

import shutil

import torch
from cases import CASES
from common import ROOT, Case, run
from golden import write_case
from safetensors.torch import load_file
from shapes import write_shape

from normtx.checkpoint import read_metadata
from normtx.metadata import from_metadata, model_settings

COMMITTED = ROOT / "tests" / "golden"
SHAPES = 60


class Golden(Case):
    def test_the_model_gives_the_committed_files(self):
        self.assertEqual({path.stem for path in COMMITTED.iterdir()}, set(CASES))
        for case in CASES:
            with self.subTest(case):
                committed = COMMITTED / f"{case}.safetensors"
                shutil.copy(committed, self.folder)
                fresh = write_case(self.folder, case)
                torch.testing.assert_close(load_file(fresh), load_file(committed))
                configs = [from_metadata(read_metadata(path)) for path in (fresh, committed)]
                self.assertEqual(*map(model_settings, configs))

    def test_random_shapes(self):
        paths = [write_shape(self.folder, seed) for seed in range(SHAPES)]
        in_float = [path for path in paths if path.suffix != ".double"]
        self.assertGreater(len(in_float), 0.9 * SHAPES)
        self.assertIn(f"{len(in_float)} passed, 0 failed", run("golden", *in_float))
        self.assertIn(f"{SHAPES} passed, 0 failed", run("golden-double", *paths))
