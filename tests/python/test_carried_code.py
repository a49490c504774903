"""Our own model in Transformers: the folder that carries its code, and Trainer on any folder."""

import contextlib
import io

import torch
import torch.nn.functional as F
from common import GPT2, WORDS, greedy, off_the_sphere, run
from conversion import CAPS, Conversion, opened
from safetensors.torch import load_file
from transformers import DataCollatorForLanguageModeling, Trainer, TrainingArguments, pipeline

import normtx
from normtx.checkpoint import read_tensors
from normtx.zoo import ARCHS

MODELS = [
    "--placement peri",
    "--placement ngpt --slerp 1",
    "--placement post --pos learned --tie 1",
    "--placement pre --pos t5 --bias 1 --dropout 0.1",
    f"--placement sandwich --qk_norm head {CAPS}",
    "--placement mhc --streams 2 --norm power",
    "--norm batch --share 1 --embed_rank 4 --weight_norm 1",
    *(f"--arch {name}" for name in list(ARCHS)[1:]),
]


def train_with_trainer(model, tokenizer, texts, folder, **settings):
    """With the usual collator. Returns the mean loss."""
    usual = dict(max_steps=30, learning_rate=0.003, save_strategy="no", disable_tqdm=True)
    trainer = Trainer(
        model,
        TrainingArguments(folder, use_cpu=True, **usual | settings),
        train_dataset=[tokenizer(text) for text in texts],
        data_collator=DataCollatorForLanguageModeling(tokenizer, mlm=False),
    )
    with contextlib.redirect_stdout(io.StringIO()):
        loss = trainer.train().training_loss
    trainer.save_model()
    return loss


class CarriedCode(Conversion):
    def test_every_model_goes_there_and_back(self):
        for flags in MODELS:
            with self.subTest(flags):
                checkpoint = self.train(f"--context 16 --steps 20 {flags}")
                model, tokenizer = opened(self.exported(checkpoint))
                self.assertRegex(type(model).__module__, "^transformers_modules")
                self.assertAlmostEqual(self.loss_of(model, checkpoint), self.loss(checkpoint), 4)
                if "--arch t5" not in flags:  # past the context too
                    tokens = tokenizer("the ", return_tensors="pt")
                    written = model.generate(**tokens, max_new_tokens=24, do_sample=False)
                    self.assertEqual(tokenizer.decode(written[0]), greedy(checkpoint, "the ", 24))

                model.save_pretrained(again := self.new_path())
                self.assertTrue((again / "placements.py").exists())
                back = self.imported(again)
                torch.testing.assert_close(
                    load_file(back), read_tensors(checkpoint), rtol=0, atol=0
                )
                self.assertEqual(self.loss(back), self.loss(checkpoint))

    def test_t5_generates_from_a_source(self):
        checkpoint = self.train("--arch t5 --context 16 --steps 200")
        model, tokenizer = opened(self.exported(checkpoint))
        end, blank = "\U0010ffff", "\U0010fff0"
        source = tokenizer(f"the {blank}".ljust(16, end), return_tensors="pt").input_ids
        start = tokenizer(end + blank, return_tensors="pt")
        written = model.generate(**start, source=source, max_new_tokens=3, do_sample=False)
        self.assertEqual(
            f"the {tokenizer.decode(written[0, 2:])}", greedy(checkpoint, "the _", 9)[:7]
        )

    def test_a_pipeline_pads_its_prompts(self):
        checkpoint = self.train("--placement ngpt --context 8")
        folder = str(self.exported(checkpoint))
        generator = pipeline("text-generation", folder, trust_remote_code=True)
        generator.tokenizer.padding_side = "left"
        prompts = ["a", "the old"]
        results = generator(prompts, batch_size=2, max_new_tokens=20, do_sample=False)
        for prompt, (result,) in zip(prompts, results):
            self.assertEqual(result["generated_text"], greedy(checkpoint, prompt, 20))

    def test_padding_on_either_side_changes_no_loss(self):
        model, tokenizer = opened(self.exported(self.train("--pos learned --norm batch")))
        losses = []
        for side, length in (("right", 10), ("right", 20), ("left", 20)):
            padding = dict(padding="max_length", max_length=length, padding_side=side)
            batch = tokenizer(["the old", "a"], return_tensors="pt", **padding)
            labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
            losses.append(model.train()(**batch, labels=labels))
        wanted = F.cross_entropy(losses[0].logits[0, :6], torch.tensor(tokenizer.encode("he old")))
        for each in losses:
            torch.testing.assert_close(each.loss, wanted)

    def test_trainer_keeps_ngpt_on_the_sphere(self):
        checkpoint = self.train("--placement ngpt")
        model, tokenizer = opened(self.exported(checkpoint))
        text = self.text.read_text()
        texts = [text[at : at + 32] for at in range(0, 5900, 16)]
        train_with_trainer(model, tokenizer, texts, "trained", bf16=True, weight_decay=0.1)
        back = self.imported("trained")
        self.assertLess(off_the_sphere(normtx.load(back)), 1e-6)
        self.assertLess(self.loss(back), self.loss(checkpoint) - 0.01)

    def test_trainer_accumulates_by_tokens(self):
        folder = self.exported(self.train("--placement peri"))
        texts = ["the", "once upon a time there was", "an old", "king"]
        losses = []
        for size, rounds in ((4, 1), (1, 4)):
            sizes = dict(per_device_train_batch_size=size, gradient_accumulation_steps=rounds)
            losses.append(train_with_trainer(*opened(folder), texts, "out", max_steps=1, **sizes))
        self.assertAlmostEqual(*losses, 5)

    def test_a_model_of_lines_takes_the_usual_collator_and_comes_back(self):
        self.text.write_text(WORDS.read_text())
        lines = self.text.read_text().splitlines(keepends=True)
        for flags in ("--placement peri", "--placement pre", "--placement sandwich --tie 1", GPT2):
            with self.subTest(flags):
                checkpoint = self.train(f"{flags} --lines 1 --steps 200 --lr 0.005")
                model, tokenizer = opened(self.exported(checkpoint))
                self.assertNotIn(tokenizer.pad_token_id, tokenizer.encode("\n"))

                # The padding token takes nothing from the characters.
                batch = DataCollatorForLanguageModeling(tokenizer, mlm=False)(
                    [tokenizer(line) for line in lines]
                )
                self.assertAlmostEqual(
                    model(**batch).loss.item(), self.loss(checkpoint), delta=1e-4
                )

                train_with_trainer(
                    model, tokenizer, lines, trained := self.new_path(), max_steps=60
                )
                back = self.imported(trained)
                self.assertAlmostEqual(
                    self.loss(back), model.eval()(**batch).loss.item(), delta=1e-3
                )
                written = run("sample", back, "--count", 30, "--length", 30).splitlines()
                self.assertLess(sum(map(len, written)) / 30, 1.5 * len("".join(lines)) / len(lines))

    def test_changed_code_is_refused_and_not_run(self):
        folder = self.exported(self.train("--placement peri"))
        with (folder / "placements.py").open("a") as file:
            file.write("open('was-run', 'w')\n")
        self.assertNotImported(folder, "placements.py was changed")
        self.assertFalse((self.folder / "was-run").exists())
