"""examples/pytorch/train.py keeps a run as safe as build/train does."""

import os
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path
from unittest import mock

from common import BUILD, Case, in_c, in_python, rows_of, succeeded, tiny

from normtx.checkpoint import read_metadata
from normtx.programs import report
from normtx.programs.note import saved_run
from normtx.trainer import Trainer

RUN = " ".join(tiny("--layers 1 --steps 12 --lr 0.005 --eval_every 4 --save_every 4"))
NEW = f"{RUN} --out m.safetensors --csv m.csv"
RESUME = "--threads 1 --eval_every 4 --resume"

# Commands that follow one another in one folder
STORIES = [
    [NEW, f"{NEW} --seed 2 --stop_after 5", f"{NEW} --seed 3 --stop_after 2", f"{NEW} --seed 4"],
    [NEW, f"{NEW} --seed 2 --stop_after 5", f"{RESUME} m.safetensors --csv m.csv"],
    [NEW, f"{NEW} --seed 2 --stop_after 5", f"{RESUME} m.safetensors --csv m.csv --steps 14"],
    [f"{NEW} --stop_after 9", f"{NEW} --seed 2 --stop_after 2", f"{NEW} --seed 3 --eval_every 0"],
    [f"{NEW} --stop_after 9", f"{RESUME} m.best.safetensors --csv m.csv --steps 10"],
    [f"{NEW} --stop_after 6", f"{RESUME} m.safetensors --out n --csv n.csv", f"{RESUME} n"],
    [NEW, f"{RUN} --seed 2 --stop_after 3 --out n", f"{RESUME} n --csv m.csv"],
    [
        NEW,
        f"{RUN} --out m.best.safetensors",
        f"{RUN} --init m.best.safetensors --out m.safetensors",
    ],
    [f"{NEW} --weights_only 1 --stop_after 5", f"{RESUME} m.safetensors", f"{NEW} --stop_after 2"],
    [NEW, f"{NEW} --lr 1e30", f"{RESUME} m.safetensors --val_fraction 0.3"],
    [NEW, f"{RESUME} m.safetensors --width 8", f"{RESUME} m.safetensors --optimizer muon"],
    [f"{RUN} --stop_after 2", RUN, f"{RUN} --out none", f"{RUN} --out /dev/null --csv /dev/null"],
    [NEW, f"{RUN} --seed 2 --out n --csv m.csv", f"{RUN} --seed 3 --out none --csv m.csv"],
    [NEW, f"{RUN} --out m.csv", f"{RUN} --out n --csv m.safetensors", f"{RUN} --out n --csv n"],
    [f"{RUN} --out ../text.txt", f"{RUN} --out .", f"{RUN} --out nowhere/m", f"{RUN} --out="],
]


def contents(folder):
    """Which run and step each file holds"""

    def content(path):
        if path.suffix == ".csv":
            return [round(row[2], 2) for row in rows_of(path)]
        return read_metadata(path)["train.seed"], saved_run(path).step

    return {path.name: content(path) for path in folder.iterdir()}


def after_steps(count, action):
    """Calls the action as the trainer begins one more step."""
    step = Trainer.step

    def patched(trainer, *arguments):
        if trainer.model.updates == count:
            action()
        return step(trainer, *arguments)

    return mock.patch.object(Trainer, "step", patched)


class Safety(Case):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.object(report, "SHOWN_LENGTH", 3))

    def start(self, program, flags):
        return program("train", self.text, *flags.split())

    def tell(self, story, programs):
        """The exit status and the folder after each command"""
        folder = self.new_path()
        folder.mkdir()
        os.chdir(folder)
        return [
            (self.start(p, flags).status, contents(folder)) for p, flags in zip(programs, story)
        ]

    def test_each_story_leaves_the_files_that_it_does_in_c(self):
        self.maxDiff = None
        for story in STORIES:
            wanted = self.tell(story, [in_c] * 4)
            for programs in ([in_c, in_python] * 2, [in_python, in_c] * 2):
                with self.subTest(story=story, programs=[each.__name__ for each in programs]):
                    self.assertEqual(self.tell(story, programs), wanted)

    def test_ctrl_c_saves_and_spares_the_finished_run(self):
        succeeded(self.start(in_c, NEW))
        finished = {path: path.read_bytes() for path in self.folder.glob("m.*")}
        with after_steps(2, lambda: os.kill(os.getpid(), signal.SIGINT)):
            with mock.patch("signal.raise_signal") as raised:
                before = signal.getsignal(signal.SIGINT)
                result = self.start(in_python, f"{NEW} --seed 2")
        signal.signal(signal.SIGINT, before)
        raised.assert_called_once_with(signal.SIGINT)
        self.assertIn("interrupted; saved step 3 to m.unfinished.safetensors", result.err)
        self.assertRegex(result.out, "^steps=3 ")
        self.assertEqual({path: path.read_bytes() for path in finished}, finished)

        words = shlex.split(result.err.split("to resume: ")[1].splitlines()[0])
        succeeded(in_python("train", *words[words.index(str(self.text)) :]))
        self.assertEqual(read_metadata("m.safetensors")["train.seed"], "2")
        self.assertEqual([row[0] for row in rows_of("m.csv")], list(range(1, 13)))

    def test_a_failure_saves_the_steps_so_far(self):
        def fail():
            raise RuntimeError("out of memory")

        with after_steps(6, fail):
            self.assertRefused(self.start(in_python, NEW), "out of memory")
        self.assertEqual(saved_run("m.safetensors").step, 6)
        self.assertEqual(saved_run("m.safetensors").note.step_loss, rows_of("m.csv")[5][2])

    def test_a_run_in_pytorch_keeps_out_one_in_c(self):
        results = []
        others = (NEW, f"{RUN} --out n --csv m.csv")
        with after_steps(1, lambda: results.extend(self.start(in_c, flags) for flags in others)):
            succeeded(self.start(in_python, NEW))
        self.assertRefused(results[0], "another run is writing m.safetensors")
        self.assertRefused(results[1], "another run is writing m.csv")
        self.assertEqual(list(self.folder.glob(".*")), [])

    def test_a_run_in_c_keeps_out_one_in_pytorch_until_it_is_killed(self):
        command = [BUILD / "train", self.text, *NEW.split(), "--steps", "2000000000"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as other:
            try:
                while not Path("m.safetensors").exists() and other.poll() is None:
                    time.sleep(0.01)
                result = self.start(in_python, NEW)
            finally:
                other.kill()
        self.assertRefused(result, "another run is writing m.safetensors")
        succeeded(self.start(in_python, NEW))

    def test_a_link_is_followed_and_kept(self):
        os.mkdir("disk")
        os.symlink("disk/m", "link")
        for _ in range(2):
            succeeded(self.start(in_python, f"{RUN} --out link"))
        self.assertTrue(os.path.islink("link"))
        self.assertEqual((os.listdir("disk"), saved_run("disk/m").step), (["m"], 12))

    def test_wrong_calls_name_the_cause(self):
        shutil.copy(self.train("--steps 1 --weights_only 1"), "weights")
        for flags, words in (
            ("--shards 2", "has no flag --shards"),
            ("--pool=2", "has no flag --pool"),
            ("--ste 2", "has no flag --ste"),
            ("--arch t5 --study 1", "study 1 has no PyTorch version"),
            ("--arch adaptive", "arch 'adaptive' has no PyTorch version"),
            ("--placement ngpt --bias 1", "off the unit sphere"),
            ("--heads 3", "does not divide"),
            ("--lr nan", "lr must be a number"),
            ("--steps 1.5", "steps must be a whole number"),
            ("--lines 2", "--lines must be a whole number from 0 to 1"),
            ("--freeze *.nothing", "no parameter's name matches"),
            ("--rates embed.*", "not a pattern, a colon and a number"),
            ("--vocab 3", "vocab comes from the text"),
            ("--device toaster", "not PyTorch's name for a device"),
            ("--device meta", "finds no such device"),
            ("--resume weights", "use --init"),
            ("--resume weights --init weights", "exclude each other"),
            ("--val text.txt --shuffle 1", "nothing to split"),
            ("--extra mine.c", "takes a Python file"),
        ):
            with self.subTest(flags):
                self.assertRefused(self.start(in_python, flags), words, status=2)

    def test_wrong_data_names_the_cause(self):
        for content, flags, words in (
            (b"", "", "empty"),
            (b"abc", "", "needs at least 65"),
            (b" \n\n", "--lines 1", "no lines but blanks"),
            (b"\x1f\x8b\0" * 99, "", "is not text"),
            ("abc".encode("utf-32"), "", "UTF-32"),
            (b"\xff\xfe\0\xd8", "", "UTF-16 is damaged"),
        ):
            with self.subTest(words):
                self.text.write_bytes(content)
                self.assertRefused(self.start(in_python, flags), words)
        self.assertRefused(in_python("train", "nowhere"), "nowhere: No such file")
        self.assertEqual(os.listdir(), ["text.txt"])
