"""examples/export.py, to the architectures that Transformers has"""

import json
import subprocess
import sys
from unittest import mock

import torch
from common import BUILD, GPT2, ROOT, greedy, succeeded
from conversion import CAPS, FAMILIES, Conversion, opened
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, pipeline


class Export(Conversion):
    def test_each_family_writes_the_text_that_sample_does(self):
        prompt = self.text.read_text()[:7]
        for name, flags in FAMILIES:
            with self.subTest(flags):
                checkpoint = self.train(flags)
                folder = self.exported(checkpoint)
                model = AutoModelForCausalLM.from_pretrained(folder)
                tokenizer = AutoTokenizer.from_pretrained(folder)
                self.assertEqual(type(model).__name__, name)
                self.assertAlmostEqual(self.loss_of(model, checkpoint), self.loss(checkpoint), 4)
                tokens = tokenizer(prompt, return_tensors="pt")
                written = model.generate(**tokens, max_new_tokens=24, do_sample=False)
                self.assertEqual(tokenizer.decode(written[0]), greedy(checkpoint, prompt, 24))

                generator = pipeline("text-generation", str(folder))
                (result,) = generator(prompt, max_new_tokens=24, do_sample=False)
                self.assertEqual(result["generated_text"], greedy(checkpoint, prompt, 24))

    def test_gemmas_cap_outlasts_saving(self):
        checkpoint = self.train(f"--placement sandwich {CAPS}")
        first, _ = opened(self.exported(checkpoint))
        model = first
        for _ in range(2):
            model.save_pretrained(folder := self.new_path())
            model = AutoModelForCausalLM.from_pretrained(folder)
            tokens = torch.arange(32)[None]
            torch.testing.assert_close(model(tokens).logits, first(tokens).logits)
        self.assertEqual(type(model).__name__, "Gemma2ForCausalLM")
        self.assertAlmostEqual(self.loss_of(model, checkpoint), self.loss(checkpoint), 4)

    def test_the_tokenizer_has_a_class_that_transformers_4_knows(self):
        for flags in ("--placement pre", "--placement peri"):
            path = self.exported(self.train(flags)) / "tokenizer_config.json"
            config = json.loads(path.read_text())
            self.assertEqual(config["tokenizer_class"], "PreTrainedTokenizerFast")

    def test_a_pipeline_stays_within_the_context(self):
        generator = pipeline("text-generation", str(self.exported(self.train(GPT2))))
        self.assertEqual(len(generator("the ")[0]["generated_text"]), 32)

    def test_a_model_of_lines_starts_and_ends_as_sample_does(self):
        lines = ["red", "", "green ", " \t", "\ufeffblue", " grey", "longer than the context" * 2]
        self.text.write_bytes(("\r\n".join(lines * 30) + "\rred").encode())
        for flags in ("--placement pre", "--placement sandwich", GPT2):
            checkpoint = self.train(f"{flags} --lines 1 --steps 200")
            generator = pipeline("text-generation", str(self.exported(checkpoint)))
            for prompt, line in (("gr", "green"), ("b", "blue")):
                with self.subTest(flags, prompt=prompt):
                    self.assertEqual(greedy(checkpoint, prompt, 20), f"{line}\n")
                    self.assertEqual(generator(prompt, do_sample=False)[0]["generated_text"], line)

    def test_dropout_carries_over(self):
        folder = self.new_path()
        result = self.export(self.train("--placement pre --dropout 0.25"), "--out", folder)
        self.assertEqual(AutoConfig.from_pretrained(folder).attention_dropout, 0.25)
        self.assertIn("dropout only on the attention weights", succeeded(result).err)
        for rate in (0, 0.25):
            c = AutoConfig.from_pretrained(self.exported(self.train(f"{GPT2} --dropout {rate}")))
            self.assertEqual([c.attn_pdrop, c.embd_pdrop, c.resid_pdrop], [rate] * 3)

    def test_tied_weights_stay_tied(self):
        for _, flags in FAMILIES:
            with self.subTest(flags):
                model = AutoModelForCausalLM.from_pretrained(self.exported(self.train(flags)))
                tied = model.lm_head.weight is model.get_input_embeddings().weight
                self.assertEqual(tied, "--tie 1" in flags)

    def test_the_tokenizer_keeps_every_character(self):
        odd = " a , b .\n\n\t'e\u0301 \u00e9 \u4e2d \U0001f600 <0xE9> \u2581 n't  "
        self.text.write_bytes(self.text.read_bytes() + odd.encode() + b"\xe9 ")
        folder = self.exported(self.train("--placement sandwich"))
        tokenizer = AutoTokenizer.from_pretrained(folder)
        characters = json.loads((folder / "characters.json").read_text())
        tokens = tokenizer.encode(odd.replace("\n", "\r\n"))
        self.assertEqual(tokens, [characters.index(character) for character in odd])
        self.assertEqual(tokenizer.decode(tokens), odd)
        self.assertEqual(len(tokenizer), len(characters))
        self.assertEqual(tokenizer.decode([characters.index("\udce9")]), "<0xE9>")
        with self.assertRaisesRegex(Exception, "never saw"):
            tokenizer.encode("\u0416")

    def test_refusals_name_the_cause(self):
        checkpoint = self.train("--placement pre")
        self.assertRefused(self.export(checkpoint, "--out", self.folder), "is not empty")
        self.assertRefused(self.export(checkpoint, "--eval", "nowhere"), "nowhere does not exist")
        self.assertRefused(self.export(self.train("--arch adaptive")), "arch 'adaptive' has no")
        self.text.write_text("\u0416" * 100)
        self.assertRefused(self.export(checkpoint), "vocabulary")

    def test_a_wrong_conversion_is_caught_and_not_saved(self):
        folder = self.new_path()
        with mock.patch.dict("normtx.convert.llama.GATES", swiglu="relu"):
            result = self.export(self.train("--placement pre"), "--out", folder)
        self.assertRefused(result, "the losses differ")
        self.assertFalse(folder.exists())

    def test_both_scripts_run_from_any_folder(self):
        checkpoint = self.train("--placement pre")
        for name, *arguments in (
            ("export.py", checkpoint, "text.txt", "--eval", BUILD / "eval", "--out", "there"),
            ("import.py", "there", "--out", "back"),
        ):
            command = [sys.executable, "-E", "-B", ROOT / "examples" / name, *arguments]
            done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
            self.assertEqual((done.returncode, done.stderr), (0, ""))
            self.assertRegex(done.stdout, "^LlamaForCausalLM: ")
        self.assertEqual(greedy(self.folder / "back", "a", 9), greedy(checkpoint, "a", 9))
