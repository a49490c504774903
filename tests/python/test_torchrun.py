"""examples/pytorch/train.py under torchrun, with two processes on loopback."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import torch
from common import ROOT, WORDS, Case, free_port, in_python, rows_of, succeeded, tiny
from safetensors.torch import load_file

from normtx.programs.note import saved_run


def torchrun(*arguments):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    command += ["--master-addr", "127.0.0.1", "--master-port", free_port()]
    command += [ROOT / "examples" / "pytorch" / "train.py", *arguments, "--device", "cpu"]
    return subprocess.Popen(
        list(map(str, command)),
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


class Torchrun(Case):
    def assertSameRun(self, first, second):
        curves = [torch.tensor(rows_of(f"{name}.csv")) for name in (first, second)]
        torch.testing.assert_close(*curves, rtol=1e-4, atol=1e-5)
        torch.testing.assert_close(load_file(first), load_file(second), rtol=1e-3, atol=1e-4)

    def test_two_processes_give_the_loss_of_one(self):
        """The batches do not divide evenly, and the lines have unequal lengths."""
        for text, flags in (
            (self.text, "--placement ngpt --batch 5 --accumulate 2 --dropout 0.1"),
            (WORDS, "--lines 1 --batch 3 --accumulate 2 --norm batch --arch moe"),
            (WORDS, "--lines 1 --batch 3 --norm power --label_smoothing 0.1"),
        ):
            with self.subTest(flags):
                one, two = self.new_path(), self.new_path()
                start = [text, *tiny(f"--steps 8 --lr 0.005 --eval_every 3 {flags}")]
                alone = succeeded(in_python("train", *start, "--out", one, "--csv", f"{one}.csv"))
                with torchrun(*start, "--out", two, "--csv", f"{two}.csv") as shared:
                    out, err = shared.communicate()
                self.assertEqual(shared.returncode, 0, err)
                self.assertIn("2 processes", err)
                self.assertEqual(out.split(" ms_per_step")[0], alone.out.split(" ms_per_step")[0])
                self.assertEqual(out.count("ms_per_step"), 1)
                self.assertSameRun(one, two)

    def test_a_resumed_run_that_is_told_to_end_saves_its_step(self):
        start = [self.text, *tiny("--steps 1000000 --lr 0.001 --eval_every 0")]
        succeeded(in_python("train", *start, "--out", "two", "--csv", "two.csv", "--stop_after", 2))
        with torchrun(
            self.text, "--resume", "two", "--csv", "two.csv", "--eval_every", 0
        ) as shared:
            while Path("two.csv").read_text().count("\n") < 6 and shared.poll() is None:
                time.sleep(0.01)
            shared.send_signal(signal.SIGTERM)
            _, err = shared.communicate()
        step = saved_run("two").step
        self.assertIn(f"interrupted; saved step {step} to two", err)
        self.assertGreater(step, 4)

        arguments = ["--out", "one", "--csv", "one.csv", "--stop_after", step]
        succeeded(in_python("train", *start, *arguments))
        self.assertSameRun("one", "two")
