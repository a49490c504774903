"""A user's own placement and norm: their twins in Python, and the program that compares them."""

import os
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

from common import ROOT, in_python, succeeded, tiny
from conversion import Conversion, opened

import normtx
from normtx.convert.families import family_of
from normtx.norms import NORMS
from normtx.placements import PLACEMENTS

TWIN = ROOT / "examples" / "my_placement.py"
NORM = """
from normtx import Norm, add_norm


class L1(Norm):
    def normalize(self, x, state):
        return x / (x.abs().mean(-1, keepdim=True) + self.config.eps)


add_norm("l1", L1)
"""


class Twin(Conversion):
    @classmethod
    def setUpClass(cls):
        cls.build = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        command = ["make", "-s", f"BUILD={cls.build}", "CFLAGS=-O0", "SIMD=0", "OPENMP=0"]
        command += ["EXTRA=examples/my_placement.c examples/my_norm.c"]
        command += [cls.build / name for name in ("train", "eval", "inspect")]
        subprocess.run(command, cwd=ROOT, check=True, env=os.environ | {"MAKEFLAGS": ""})

    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch("common.BUILD", self.build))
        self.enterContext(mock.patch("conversion.BUILD", self.build))
        self.enterContext(mock.patch.dict(PLACEMENTS))
        self.enterContext(mock.patch.dict(NORMS))
        Path("norm.py").write_text(NORM)

    def twin(self, checkpoint, *extras):
        flags = [f"--extra={path}" for path in extras]
        return in_python("twin", checkpoint, self.text, "--build", self.build, *flags)

    def changed_twin(self, old, new):
        self.assertIn(old, TWIN.read_text())
        path = self.new_path().with_suffix(".py")
        path.write_text(TWIN.read_text().replace(old, new))
        return path

    def test_twins_that_are_right_agree(self):
        for flags in (
            "--placement mine",
            "--placement mine --norm l1 --lines 1 --dropout 0.1 --optimizer muon",
            "--placement ngpt --share 1 --accumulate 2",
            "--arch t5 --norm batch",
        ):
            with self.subTest(flags):
                result = succeeded(self.twin(self.train(f"--steps 5 {flags}"), TWIN, "norm.py"))
                self.assertRegex(result.out, r"^activations: all \d\d .*\nloss: .*\ngradients: all")

    def test_the_first_activation_that_differs_is_named(self):
        checkpoint = self.train("--placement mine --steps 5")
        for old, new, name in (
            ("normtx.unit(", "(", "blocks.0.attn"),
            ('b.norm("in", x)', 'b.norm("in", x) / (b.layer + 1)', "blocks.1.attn.branch"),
        ):
            result = self.twin(checkpoint, self.changed_twin(old, new))
            self.assertRegex(result.out, rf"^activations: \d+ of 11 differ, first at {name}, ")
            self.assertEqual(result.status, 1)

    def test_a_wrong_gradient_alone_is_found(self):
        checkpoint = self.train("--placement mine --steps 5")
        result = self.twin(checkpoint, self.changed_twin('"in", x)', '"in", x.detach())'))
        self.assertRegex(
            result.out, r"^activations: all 11 agree.*\n.*\ngradients: \d+ of \d+ differ"
        )
        self.assertEqual(result.status, 1)

    def test_a_missing_twin_or_parameter_is_named(self):
        checkpoint = self.train("--placement mine --steps 1")
        self.assertRefused(self.twin(checkpoint), "placement 'mine' has no PyTorch version")
        result = self.twin(checkpoint, self.changed_twin('"length"', '"size"'))
        self.assertRefused(result, r"unknown tensor 'blocks.0.attn.length'")

    def test_a_twin_trains_and_goes_to_transformers_and_back(self):
        extras = ["--extra", TWIN, "--extra", "norm.py"]
        flags = tiny("--placement mine --norm l1 --steps 5 --out mine")
        succeeded(in_python("train", self.text, *flags, *extras))
        folder = self.exported("mine", *extras)
        del PLACEMENTS["mine"], NORMS["l1"]  # the folder must do without them

        again = self.new_path()
        for part in opened(folder):
            part.save_pretrained(again)
        model, _ = opened(again)
        back = self.imported(again, *extras)
        self.assertEqual(self.loss(back), self.loss("mine"))
        self.assertAlmostEqual(self.loss_of(model, "mine"), self.loss("mine"), 4)

    def test_a_twin_that_hides_a_built_in_name_is_not_taken_for_llama(self):
        normtx.add_placement(normtx.Placement("pre", lambda b, x: x + b.branch(x)))
        self.assertIsNone(family_of(normtx.create(placement="pre", layers=1)))
