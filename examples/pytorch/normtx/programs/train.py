"""The twin of build/train: the loop over the steps, with its validations and checkpoints."""

import contextlib
import math
import os
import signal
import statistics
import sys
import time
from collections.abc import Iterator
from dataclasses import replace

import torch
import torch.distributed as dist
from torch import Tensor

from .. import processes
from ..checkpoint import read_tensors
from ..optimizers import learning_rate
from ..trainer import Batch, Trainer
from . import report
from .batches import Draws, loss_on, loss_on_all, size_of
from .command import WrongCall, as_wrong_call, notice, plain_errors, say
from .flags import Command, read_command
from .history import History
from .note import Note, saved_run
from .outputs import Claims, same_file
from .saving import Saving
from .start import start_training

QUICK_WINDOWS = 2048  # validation on the way reads at most so many, or so many lines

# ---- The machine ----


def choose_device(asked: str | None) -> torch.device:
    """Under torchrun, each process of a machine takes a GPU of its own."""
    gpu = torch.accelerator.current_accelerator(check_available=True)
    try:
        device = torch.device(asked or gpu or "cpu")
    except RuntimeError:
        raise WrongCall(f"--device {asked} is not PyTorch's name for a device") from None
    if device.type == "cpu":
        return device
    if gpu is None or device.type != gpu.type:
        raise WrongCall(f"--device {asked}: this PyTorch finds no such device")

    index = int(os.environ.get("LOCAL_RANK", 0)) if device.index is None else device.index
    if index >= torch.accelerator.device_count():
        raise WrongCall(f"this machine has no device {device.type}:{index}")
    if torch.accelerator.device_count() > 1:
        torch.accelerator.set_device_index(index)
    return torch.device(device.type, index)


@contextlib.contextmanager
def joined_by_torchrun(command: Command, device: torch.device) -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    if "-" in (*command.files, command.path("val")):
        raise WrongCall("several processes cannot share standard input; give a file")
    dist.init_process_group(dist.get_default_backend_for_device(device))
    yield
    dist.destroy_process_group()


@contextlib.contextmanager
def catching_interrupts(caught: list[int]) -> Iterator[None]:
    """Ctrl-C and the like end the run after its step, and not in the middle of one."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # which it is under nohup
        numbers.append(signal.SIGHUP)
    before = {n: signal.signal(n, lambda number, frame: caught.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


# ---- The run ----


class Run:
    """Under torchrun every process takes every step, and only the first writes files."""

    def __init__(self, command: Command, device: torch.device, claims: Claims) -> None:
        start = start_training(command)
        self.command = command
        self.model = start.model.to(device)
        self.config = c = start.model.config
        self.corpus = start.corpus
        self.training, self.validation = start.corpus.parts(start.model.characters, c.context)
        self.check_sizes()
        self.draws = Draws(c, self.training)

        fingerprint = f"{start.corpus.split.fingerprint:016x}"
        self.note = replace(saved_run(start.resumed).note, text=fingerprint, val_loss=math.nan)
        if not processes.all_have((c, self.model.updates, str(self.note))):
            raise ValueError("the processes do not have the same text, checkpoint and settings")
        autocast, compiled = command.number("autocast") == 1, command.number("compile") == 1
        with as_wrong_call():
            self.trainer = Trainer(self.model, autocast, compiled)
        if start.resumed:
            self.trainer.restore_state(read_tensors(start.resumed, "train."))

        self.eval_every = command.number("eval_every") if self.validation else 0
        self.save_every = command.number("save_every")
        self.last_step = min(c.steps, command.number("stop_after"))
        self.has_work_to_save = False  # a failure now would lose sound steps
        self.times: list[float] = []  # of each step, in seconds
        self.last_shown = time.monotonic()  # when progress was

        self.saving = Saving(self.trainer, claims, with_state=not command.number("weights_only"))
        self.history = History(self.saving)
        if processes.rank() == 0:
            self.open_outputs(claims, start.resumed)
        report.announce_data(self.corpus, self.training, self.validation, c.context)
        report.announce_model(self.trainer, command, self.last_step)

    def check_sizes(self) -> None:
        c = self.config
        if c.batch < processes.count():
            raise WrongCall(f"{processes.count()} processes cannot share a --batch of {c.batch}")
        if c.arch == "t5" and self.validation and len(self.validation.tokens) <= c.context:
            needs = f"t5 at context {c.context} needs at least {c.context + 1} characters"
            raise ValueError(f"{self.corpus.options.val} is too short: {needs}")

    def open_outputs(self, claims: Claims, resumed: str | None) -> None:
        command = self.command
        for path in (*command.files, command.path("val")):
            claims.protect_input(path)
        self.saving.plan(command.path("out"), resumed, self.note)
        if same_file(init := command.path("init"), self.saving.out.best):
            raise WrongCall(f"writing {init} would replace the checkpoint to start from")
        if (csv := command.path("csv")) is not None:
            self.history.open(csv, resumed)

    # ---- Losses ----

    def logits(self, batch: Batch) -> Tensor:
        batch = batch.part(slice(None), self.trainer.device)
        with self.trainer.precision():
            z: Tensor = self.model.eval()(batch.tokens, None, batch.lengths, batch.source)
        return z

    def validation_loss(self, most: int) -> float:
        assert self.validation
        is_cut = 0 < most < size_of(self.validation, self.config.context)
        if self.corpus.options.val and not is_cut:
            return loss_on_all(self.logits, self.config, self.validation)
        return loss_on(self.logits, self.config, self.validation, most)

    def save_if_sound(self) -> bool:
        """Finite weights can still give a loss that is not. Those must not replace a checkpoint."""
        sound = math.isfinite(loss_on(self.logits, self.config, self.training, self.config.batch))
        self.has_work_to_save = False
        if sound:
            self.saving.save_last(self.note)
        return sound

    # ---- Steps ----

    def show_progress(self, step: int) -> None:
        """One line that is rewritten on a terminal; elsewhere a plain line now and then"""
        c = self.config
        terminal = sys.stderr.isatty()
        evaluated = math.isfinite(self.note.val_loss)
        stays = evaluated or step == self.last_step or (not terminal and step % 100 == 0)
        if not stays and time.monotonic() - self.last_shown < (0.2 if terminal else 10):
            return

        each = statistics.fmean(self.times[-100:])
        minutes, seconds = divmod(int(each * (self.last_step - step)), 60)
        unit, size = ("lines", 1) if self.training.lines else ("tokens", c.context)
        line = f"step {step}/{c.steps}  loss {self.note.train_loss:.4f}"
        line += (
            f"  {c.batch * c.accumulate * size / each:.0f} {unit}/s  {minutes}:{seconds:02} left"
        )
        line += f"  val {self.note.val_loss:.4f}" if evaluated else ""
        say("\r\033[K" * terminal + line, end="\n" if stays or not terminal else "")
        self.last_shown = time.monotonic()

    def take_step(self, step: int) -> bool:
        """Returns whether the run is still finite. A last step is saved before its validation."""
        began = time.perf_counter()
        lr = learning_rate(self.config, step - 1)
        stats = self.trainer.step(self.draws.of_step(step - 1), lr)
        self.times.append(time.perf_counter() - began)
        self.has_work_to_save = not stats.diverged
        if stats.diverged:
            return False
        self.note = self.note.after(step, stats.loss)
        self.history.begin_row(step, lr, stats)
        if step == self.last_step and not self.save_if_sound():
            self.history.end_row(None)
            return False

        # A stop is validated too, but the CSV has only what an unbroken run's would.
        scheduled = self.eval_every and (step % self.eval_every == 0 or step == self.config.steps)
        due = scheduled or (self.eval_every and step == self.last_step)
        if due:
            self.note.val_loss = self.validation_loss(QUICK_WINDOWS)
        self.history.end_row(self.note.val_loss if scheduled else None)
        self.show_progress(step)
        if due and not math.isfinite(self.note.val_loss):
            return False
        self.saving.save_if_best(self.note)

        save_is_due = self.save_every and step % self.save_every == 0 and step < self.last_step
        return not save_is_due or self.save_if_sound()

    def take_steps(self, caught: list[int]) -> tuple[int, bool]:
        """Returns the last step that it tried, and whether that was sound."""
        step = self.model.updates
        sound = True
        try:
            while sound and step < self.last_step and not interrupted(caught):
                step += 1
                sound = self.take_step(step)
        except Exception:  # such as a GPU that is out of memory, or a process that has died
            if self.has_work_to_save and self.trainer.is_whole and self.saving.now.last:
                self.saving.save_last(self.note)
                say(f"saved step {self.saving.saved_step} to {self.saving.now.last}")
            raise
        if sound and (self.has_work_to_save or not self.times):
            sound = self.save_if_sound()
        return step, sound

    # ---- The end ----

    def report_result(self) -> str:
        """Completes the validation, says what it means, and returns a sample."""
        c = self.config
        if not self.eval_every or not self.validation:
            notice(
                "the run had no validation, so val_loss=nan means not measured, and not diverged"
            )
        elif size_of(self.validation, c.context) > QUICK_WINDOWS or math.isnan(self.note.val_loss):
            self.note.val_loss = self.validation_loss(0)
        if self.saving.has_finished:
            report.notice_outcome(self.corpus.entropy, self.note.train_loss, self.note.val_loss)
        if c.arch == "t5" or processes.rank() > 0:
            return ""
        longest = report.longest_line(self.training, self.validation)
        return report.sample_of(self.model, longest) + "\n\n"

    def report_divergence(self, step: int) -> None:
        left = "" if self.saving.saved_step == step else "Checkpoints are left as they were. "
        say(
            f"error: the run diverged at step {step}: its loss, gradient or update is not finite. "
            f"{left}Try a lower --lr."
        )
        self.note = Note()

    def run(self, caught: list[int]) -> bool:
        """Returns whether the run is sound."""
        with catching_interrupts(caught):
            step, sound = self.take_steps(caught)
            self.history.close(finished=sound and self.saving.has_finished)
            if sound:
                say("\ninterrupted; " if caught and self.saving.out.last else "", end="")
                self.saving.end(self.note)
            stopped = interrupted(caught)
        if not sound:
            self.report_divergence(step)
        elif self.saving.now.last and not self.saving.has_finished:
            report.print_resume_command(self.command, self.saving)

        printed = self.report_result() if sound and not stopped else ""
        printed += (
            f"steps={self.model.updates} train_loss={self.note.train_loss:.4f} "
            f"val_loss={self.note.val_loss:.4f} "
            f"ms_per_step={1e3 * statistics.median(self.times or [math.nan]):.3f}\n"
        )
        if processes.rank() == 0:
            sys.stdout.buffer.write(printed.encode("utf-8", "surrogateescape"))
            sys.stdout.flush()
        if self.history.failed:
            raise OSError(f"cannot write {self.history.now}")
        return sound


def interrupted(caught: list[int]) -> bool:
    """Whether any process has been asked to stop. All of them then stop at the same step."""
    asked = processes.totals([len(caught)])[0] > 0
    if asked and not caught:
        caught.append(signal.SIGTERM)
    return asked


def main(arguments: list[str]) -> None:
    caught: list[int] = []
    with plain_errors():
        command = read_command(arguments)
        if os.name != "posix":
            raise OSError("this trainer's file locks need Linux or macOS; on Windows, use WSL")
        device = choose_device(command.path("device"))
        if command.number("threads"):
            torch.set_num_threads(command.number("threads"))
        with joined_by_torchrun(command, device), Claims() as claims:
            sound = Run(command, device, claims).run(caught)

    if caught:  # so that `train && next` stops, and so does a script's loop
        signal.signal(caught[0], signal.SIG_DFL)
        signal.raise_signal(caught[0])
        sys.exit(128 + caught[0])  # the first process of a container outlives that
    if not sound:
        sys.exit(1)
