"""What the tests in this folder share. tests/python.sh runs them, and sets BUILD."""

import contextlib
import csv
import importlib
import io
import os
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import NamedTuple

import torch

from normtx.__main__ import PROGRAMS

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["BUILD"])
WORDS = ROOT / "tests" / "release-1.1" / "words.txt"
TINY = "--layers 2 --heads 4 --width 16 --context 32 --batch 4 --steps 60 --warmup 2 --lr 0.02"
GPT2 = "--placement pre --norm layer --act gelu --pos learned"


class Result(NamedTuple):
    status: int
    out: str
    err: str


def in_c(program, *arguments):
    """Runs one of the C programs."""
    done = subprocess.run([BUILD / program, *map(str, arguments)], capture_output=True)
    out, err = (each.decode(errors="surrogateescape") for each in (done.stdout, done.stderr))
    return Result(done.returncode, out, err)


def in_python(program, *arguments):
    """Runs `python -m normtx PROGRAM` in this process, since PyTorch takes seconds to load."""
    out = io.TextIOWrapper(io.BytesIO(), "utf-8", "surrogateescape")
    err = io.StringIO()
    status = 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            importlib.import_module(f"normtx.{PROGRAMS[program]}").main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
    out.seek(0)
    return Result(status, out.read(), err.getvalue())


def succeeded(result):
    assert result.status == 0, result.out + result.err
    return result


def run(program, *arguments):
    """The standard output of a C program, which must succeed"""
    return succeeded(in_c(program, *arguments)).out


def greedy(checkpoint, prompt, length):
    return run("sample", checkpoint, "--prompt", prompt, "--length", length, "--temperature", 0)


def tiny(flags):
    """The flags of a tiny model, of which these may replace some"""
    words = f"{TINY} --threads 1 {flags}".split()
    return [word for flag in dict(zip(words[::2], words[1::2])).items() for word in flag]


def rows_of(path):
    with open(path, newline="") as file:
        return [[float(cell or 0) for cell in row] for row in list(csv.reader(file))[1:]]


def off_the_sphere(model):
    """How far the worst of nGPT's vectors is from length 1"""
    lengths = [
        p.norm(dim=0 if name.endswith((".o.weight", ".down.weight")) else 1)
        for name, p in model.named_parameters()
        if p.dim() == 2
    ]
    return (torch.cat(lengths) - 1).abs().max().item()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Case(unittest.TestCase):
    """Each test runs in a folder of its own, with a text."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(contextlib.chdir(self.folder))
        self.text = self.folder / "text.txt"
        self.text.write_bytes((ROOT / "data" / "tales.txt").read_bytes()[:6000])
        self.paths = 0

    def new_path(self):
        self.paths += 1
        return self.folder / f"path-{self.paths}"

    def train(self, flags):
        """A checkpoint from the C program"""
        path = self.new_path()
        run("train", self.text, "--out", path, *tiny(flags))
        return path

    def loss(self, checkpoint):
        return float(run("eval", checkpoint, self.text).split()[0].removeprefix("loss="))

    def assertRefused(self, result, words, status=1):
        self.assertRegex(result.err, f"(?sm)^error: .*{words}")
        self.assertEqual(result.status, status, result.err)
