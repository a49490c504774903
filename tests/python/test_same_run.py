"""examples/pytorch/train.py against build/train: the same flags give the same run."""

import re
import shutil
from functools import partial
from unittest import mock

import torch
from common import ROOT, WORDS, Case, in_c, in_python, rows_of, succeeded, tiny
from safetensors.torch import load_file

import normtx
from normtx.catalog import CHOICES
from normtx.checkpoint import read_metadata, weights_of
from normtx.norms import NORMS
from normtx.optimizers import OPTIMIZERS
from normtx.placements import PLACEMENTS
from normtx.programs import report
from normtx.programs.report import SHOWN_LENGTH
from normtx.zoo import ARCHS

RELEASE = ROOT / "tests" / "release-1.1"

MODELS = [
    *(f"--placement {name}" for name in PLACEMENTS),
    *(f"--bias 1 --partial 0.5 --norm {name}" for name in NORMS),
    *(f"--arch {name}" for name in ARCHS),
    "--placement respost --bias 1 --zero_centred 1",
    "--placement depth-sandwich --zero_centred 1 --norm scale",
    "--placement hyper --streams 3",
    "--placement mhc --streams 3 --share 1",
    "--placement layerscale --layerscale_init 0.25",
    "--placement hybrid --starred 1 --embed_rank 5 --kv_heads 2",
    "--placement tfixup --pos sinusoidal --embed_rank 5 --tie 1",
    "--norm derf --slope 0.25 --init_mean 0.01 --init_std 0.1",
    "--weight_norm 1 --act gelu --pos learned --seed 18446744073709551615",
    "--placement post --norm batch --share 1",
    "--norm power --share 1",
    "--arch t5 --placement ngpt",
    "--arch t5 --placement mhc --pos learned --norm dyt --share 1",
    "--arch moe --placement subln --norm batch --bias 1",
    "--arch pkm --share 1",
    "--arch dynconv --heads 3 --head_size 8",
    "--arch synth-plus-alpha --pos t5 --attention_cap 0.01 --kv_heads 2",
    "--arch synth-factorized --attention_cap 0.001 --head_size 6",
    "--arch gru --bias 1 --zero_centred 1 --share 1",
]
RECIPES = [
    "--placement peri",
    "--placement ngpt --accumulate 3",
    "--placement post --schedule linear --hold 0.5 --final_lr 0.001",
    "--schedule inverse-root --clip 0.1 --beta1 0.5",
    "--schedule constant --freeze *.out.gain+embed.* --rates *.o.*:3e+0,head.*:0.5",
    "--decays *.gain:2+*.attn.*.weight:0 --label_smoothing 0.2",
    "--optimizer muon --momentum 0.8",
    "--optimizer adafactor",
    "--dropout 0.2 --accumulate 2",
    "--dropout 0.2 --share 1 --placement ngpt",
    "--dropout 0.2 --arch t5",
    "--dropout 0.2 --arch synth-random",
    "--norm power --warmup 6",
]


def last_line(result):
    """Without the time"""
    found = re.search(
        r"steps=(\d+) train_loss=(\S+) val_loss=(\S+) ms_per_step=\S+\n\Z", result.out
    )
    return torch.tensor([float(number) for number in found.groups()])


class SameRun(Case):
    def setUp(self):
        """The sample at a run's end takes longer than these runs do."""
        super().setUp()
        self.enterContext(mock.patch.object(report, "SHOWN_LENGTH", 3))

    def both(self, *arguments):
        """Runs both trainers, which must agree in all that they print and save."""
        paths = [self.new_path(), self.new_path()]
        results = [
            succeeded(program("train", *arguments, "--out", path, "--csv", f"{path}.csv"))
            for program, path in zip((in_c, in_python), paths)
        ]
        torch.testing.assert_close(*map(last_line, results), rtol=0, atol=3e-4, equal_nan=True)
        self.assertSameRun(*paths)
        return results

    def assertSameRun(self, first, second):
        curves = [torch.tensor(rows_of(f"{path}.csv")) for path in (first, second)]
        torch.testing.assert_close(*curves, rtol=1e-3, atol=1e-5)
        torch.testing.assert_close(curves[0][:, 2], curves[1][:, 2], rtol=0, atol=2e-4)
        metadata = [read_metadata(path) for path in (first, second)]
        for each in metadata:  # of the note, the data's fingerprint
            each["train.note"] = each["train.note"].split()[0]
        self.assertEqual(*metadata)
        shapes = [{k: v.shape for k, v in load_file(path).items()} for path in (first, second)]
        self.assertEqual(*shapes)

    def test_every_model_has_the_same_first_weights_and_steps(self):
        for flags in MODELS:
            with self.subTest(flags):
                saved = normtx.load(self.train(f"--layers 3 --steps 1 --lr 0 {flags}"))
                fresh = type(saved)(saved.config)
                torch.testing.assert_close(*(dict(m.named_parameters()) for m in (saved, fresh)))
                self.both(self.text, *tiny(f"--steps 3 --lr 0.003 --val_fraction 0.03 {flags}"))

    def test_every_choice_brings_the_same_defaults(self):
        for key, names in (("placement", PLACEMENTS), ("arch", ARCHS), ("optimizer", OPTIMIZERS)):
            for name in names:
                with self.subTest(name):
                    path = self.new_path()
                    flags = f"--{key} {name} --layers 1 --width 16 --steps 1 --eval_every 0"
                    succeeded(in_c("train", self.text, "--out", path, *flags.split()))
                    saved = normtx.load(path).config
                    same = dict(layers=1, width=16, steps=1, vocab=saved.vocab, note=saved.note)
                    self.assertEqual(normtx.configure(**{key: name}, **same), saved)

    def test_it_has_every_setting_and_choice_of_the_header(self):
        choices = {}
        for flag, choice in re.findall(r"(?m)^  --(\w+)|^ {8}(\S+)", in_c("train", "--help").out):
            if flag:
                listed = choices[flag] = set()
            else:
                listed.add(choice)
        ours = set(re.findall(r"(?m)^  --(\w+)", in_python("train", "--help").out))
        of_the_zoo = {"adaptive_softmax", "thin_clusters", "frequent", "middling", "pool"}
        self.assertEqual(choices.keys() - ours, {"shards", *of_the_zoo})
        for key in CHOICES.keys() - {"arch"}:
            self.assertEqual(set(CHOICES[key]), choices[key])

    def test_every_recipe_gives_the_same_curve(self):
        for flags in RECIPES:
            with self.subTest(flags):
                self.both(self.text, *tiny(f"--steps 12 --lr 0.005 --eval_every 5 {flags}"))

    def test_the_sample_is_the_same(self):
        self.enterContext(mock.patch.object(report, "SHOWN_LENGTH", SHOWN_LENGTH))
        for text, flags in ((self.text, ""), (WORDS, "--lines 1 --context 4")):
            results = self.both(text, *tiny(f"--steps 20 --lr 0.005 {flags}"))
            ours, theirs = (result.out.split("steps=")[0] for result in results)
            self.assertGreater(len(ours), 20)
            self.assertEqual(ours, theirs)

    def test_autocast_and_compile_change_only_the_rounding(self):
        def losses(flags):
            path = self.new_path()
            flags = f"--steps 4 --lr 0.005 --dropout 0.1 --layers 1 --out none {flags}"
            succeeded(in_python("train", self.text, *tiny(flags), "--csv", path))
            return torch.tensor(rows_of(path))[:, 2]

        plain, rounded = losses(""), losses("--autocast 1")
        self.assertFalse(torch.equal(rounded, plain))
        torch.testing.assert_close(rounded, plain, rtol=0, atol=0.02)

        whole = mock.Mock(wraps=partial(torch.compile, fullgraph=True, backend="aot_eager"))
        with (
            mock.patch("torch.compile", whole),
            torch._dynamo.config.patch(error_on_recompile=True),
        ):
            torch.testing.assert_close(losses("--compile 1"), plain)
        whole.assert_called_once()

    def test_weights_in_bfloat16(self):
        succeeded(in_python("train", self.text, *tiny("--steps 3 --bf16 1 --out m")))
        for weight in weights_of(normtx.load("m")).values():
            self.assertTrue(torch.equal(weight, weight.bfloat16().float()))

    def test_the_data_is_read_and_split_alike(self):
        words = WORDS.read_text().split()
        text = self.text.read_text() + " caf\u00e9 \u4e2d"
        cut = (text + "\r\nend").encode()
        files = {
            "repeats": "\n".join(words + words[:50] + ["the"] * 40).encode(),
            "untidy": "\ufeff" + " \t\r\n\r\n".join(words) + "\r\ufefflong" * 3 + "x" * 70,
            "utf16": text.replace("\n", "\r\n").encode("utf-16"),
            "latin1": text[:-1].encode("latin-1"),
            "a": cut[:-7],
            "b": cut[-7:-4],
            "c": cut[-4:],
            "short": text[:20],
        }
        for name, content in files.items():
            (self.folder / name).write_bytes(content.encode() if type(content) is str else content)
        for arguments in (
            "repeats --lines 1 --accumulate 3 --batch 1",
            "repeats --lines 1 --shuffle 0",
            "repeats untidy --lines 1 --val_fraction 0.3 --context 6 --dropout 0.1",
            "untidy --lines 1 --val repeats --norm batch --arch moe",
            "repeats --lines 1 --norm power --accumulate 2",
            "utf16 --shuffle 1",
            "latin1 --val_fraction 0",
            "a b c --val short",
            "utf16 text.txt --val text.txt",
            "short --context 8",
        ):
            with self.subTest(arguments):
                texts, flags = arguments.split(" --", 1)
                self.both(*texts.split(), *tiny(f"--steps 4 --lr 0.005 --{flags}"))

    def test_a_run_stops_in_c_goes_on_in_pytorch_and_comes_back(self):
        for text, flags in (
            (self.text, "--placement ngpt"),
            (self.text, "--optimizer muon --dropout 0.1"),
            (self.text, "--optimizer adafactor --freeze embed.*"),
            (self.text, "--norm power --share 1 --warmup 10"),
            (WORDS, "--lines 1 --val_fraction 0.2"),
        ):
            with self.subTest(flags):
                whole, broken = self.new_path(), self.new_path()
                start = [text, *tiny(f"--steps 18 --lr 0.005 {flags}"), "--eval_every", 6]
                succeeded(in_c("train", *start, "--out", whole, "--csv", f"{whole}.csv"))
                csv = ["--csv", f"{broken}.csv"]
                succeeded(in_c("train", *start, "--out", broken, *csv, "--stop_after", 5))
                again = [text, "--resume", broken, *csv, "--eval_every", 6, "--threads", 1]
                succeeded(in_python("train", *again, "--stop_after", 13))
                succeeded(in_c("train", *again))
                self.assertSameRun(whole, broken)
                torch.testing.assert_close(load_file(whole), load_file(broken), rtol=0, atol=2e-4)

    def test_init_adds_characters_and_changes_the_optimizer(self):
        old = self.train("--placement ngpt --steps 10 --val_fraction 0.2")
        (self.folder / "new").write_text(self.text.read_text().replace("e", "\u00e9#"))
        self.both("new", "--init", old, "--context", 16, "--optimizer", "muon", "--threads", 1)

    def test_released_checkpoints_go_on_as_in_c(self):
        for name in ("lines", "mhc", "muon", "shared-batch", "shared-power"):
            with self.subTest(name):
                old = shutil.copy(RELEASE / f"{name}.safetensors", self.new_path())
                steps = int(read_metadata(old)["train.step"]) + 3
                text = WORDS if name == "lines" else RELEASE / "text.txt"
                self.both(text, "--resume", old, "--steps", steps, "--threads", 1)
