"""examples/import.py, from the architectures that Transformers has"""

import json
import shutil

import torch
from common import GPT2, in_python, run
from conversion import FAMILIES, Conversion, edit_json, opened
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

import normtx
from normtx.checkpoint import read_metadata


class Import(Conversion):
    def copy(self, folder):
        return shutil.copytree(folder, self.new_path())

    def train_elsewhere(self, folder):
        model = AutoModelForCausalLM.from_pretrained(folder).train()
        tokens = AutoTokenizer.from_pretrained(folder).encode(self.text.read_text(), verbose=False)
        batch = torch.tensor(tokens[: 128 * 32]).view(128, 32)
        optimizer = torch.optim.AdamW(model.parameters(), lr=0.003)
        for _ in range(10):
            optimizer.zero_grad()
            model(batch, labels=batch).loss.backward()
            optimizer.step()
        return model.eval()

    def test_without_training_all_comes_back_as_it_was(self):
        for _, flags in FAMILIES:
            with self.subTest(flags):
                model = normtx.load(self.train(f"{flags} --dropout 0.125"))
                model.metadata["remark"] = 'caf\u00e9 "one"\n'
                normtx.save(model, checkpoint := self.new_path())
                back = self.imported(self.exported(checkpoint))
                self.assertEqual(read_metadata(back), read_metadata(checkpoint))
                tensors = [load_file(path) for path in (back, checkpoint)]
                torch.testing.assert_close(*tensors, rtol=1e-6, atol=2e-7)

    def test_training_elsewhere_comes_back_from_bf16_shards(self):
        for _, flags in FAMILIES:
            with self.subTest(flags):
                checkpoint = self.train(flags)
                model = self.train_elsewhere(self.exported(checkpoint))
                model.config.use_cache = False
                model.config.pad_token_id = 0
                for p in model.parameters():
                    p.data.copy_(p.data.bfloat16())
                theirs = self.loss_of(model, checkpoint)

                folder = self.new_path()
                model.bfloat16().save_pretrained(folder, max_shard_size="4KB")
                self.assertGreater(len(list(folder.glob("*.safetensors"))), 1)
                back = self.imported(folder)
                self.assertAlmostEqual(self.loss(back), theirs, delta=1e-5)
                self.assertLess(self.loss(back), self.loss(checkpoint) - 0.01)
                self.assertEqual(normtx.load(back).config.tie, "--tie 1" in flags)

    def test_training_goes_on_here(self):
        back = self.imported(self.exported(self.train("--placement pre")))
        further = self.new_path()
        run("train", self.text, "--init", back, "--lr", 0.003, "--out", further)
        self.assertLess(self.loss(further), self.loss(back))

    def test_the_lines_mode_comes_back_and_the_split_does_not(self):
        checkpoint = self.train("--placement pre --lines 1 --val_fraction 0.3")
        back = self.imported(self.exported(checkpoint))
        self.assertAlmostEqual(self.loss(back), self.loss(checkpoint), 5)
        for path, has_split in ((checkpoint, True), (back, False)):
            metadata = read_metadata(path)
            self.assertEqual(metadata["text.lines"], "1")
            self.assertEqual("text.val_fraction" in metadata, has_split)

    def test_a_folder_with_only_the_characters_comes_back(self):
        for flags in ("--placement sandwich --qk_norm head", f"{GPT2} --bias 1"):
            checkpoint = self.train(flags)
            folder = self.exported(checkpoint)
            config = json.loads((folder / "config.json").read_text())
            del config["normtx"]
            (folder / "config.json").write_text(json.dumps(config))
            self.assertAlmostEqual(self.loss(self.imported(folder)), self.loss(checkpoint), 5)
            (folder / "characters.json").unlink()
            self.assertNotImported(folder, "did not come from export.py")

    def test_changed_settings_that_we_have_are_followed(self):
        folder = self.exported(self.train("--placement pre"))
        changes = dict(max_position_embeddings=48, rms_norm_eps=0.5, hidden_act="relu")
        edit_json(folder / "config.json", attention_dropout=0.5, **changes)
        c = normtx.load(self.imported(folder)).config
        self.assertEqual((c.context, c.eps, c.act, c.dropout), (48, 0.5, "reglu", 0.5))

    def test_gpt2s_usual_inner_size_is_four_times_its_width(self):
        checkpoint = self.train(GPT2)
        folder = self.exported(checkpoint)
        edit_json(folder / "config.json", n_inner=None)
        back = self.imported(folder)
        self.assertEqual(normtx.load(back).config.ff, 4 * 16)
        self.assertAlmostEqual(self.loss(back), self.loss(checkpoint), 5)

    def test_another_function_is_refused_with_its_cause(self):
        llama = self.exported(self.train("--placement pre"))
        gemma = self.exported(self.train("--placement sandwich --qk_norm head"))
        gpt2 = self.exported(self.train(GPT2))
        for original, key, value in (
            (llama, "model_type", "mistral"),
            (llama, "hidden_act", "gelu"),
            (llama, "rope_parameters", {"rope_type": "default", "rope_theta": 500000.0}),
            (llama, "is_causal", False),
            (llama, "sliding_window", 4),
            (llama, "attention_chunk_size", 4),
            (gemma, "sliding_window", 4),
            (gemma, "query_pre_attn_scalar", 256),
            (gemma, "layer_types", ["full_attention"] * 2),
            (gpt2, "scale_attn_by_inverse_layer_idx", True),
            (gpt2, "activation_function", "relu"),
        ):
            with self.subTest(key):
                folder = self.copy(original)
                edit_json(folder / "config.json", **{key: value})
                self.assertNotImported(folder, f"{key} is ")

    def test_an_entry_that_changes_nothing_is_no_obstacle(self):
        checkpoint = self.train("--placement pre")
        folder = self.exported(checkpoint)
        edit_json(folder / "config.json", trained_by="someone", pretraining_tp=2)
        self.assertEqual(self.loss(self.imported(folder)), self.loss(checkpoint))

    def test_a_changed_vocabulary_is_refused(self):
        folder = self.exported(self.train("--placement pre"))
        model, _ = opened(folder)
        model.resize_token_embeddings(200, mean_resizing=False)
        model.save_pretrained("larger")
        self.assertNotImported("larger", "vocab_size is 200")

    def test_a_token_added_to_the_tokenizer_alone_is_refused(self):
        for flags in ("--placement pre", "--placement pre --lines 1", "--placement peri"):
            folder = self.exported(self.train(flags))
            for add in (
                lambda tokenizer: tokenizer.add_tokens(["[NEW]"]),
                lambda tokenizer: tokenizer.add_special_tokens({"pad_token": "[NEW]"}),
            ):
                with self.subTest(flags):
                    _, tokenizer = opened(folder)
                    add(tokenizer)
                    tokenizer.save_pretrained(copy := self.copy(folder))
                    self.assertNotImported(copy, r"vocabulary that was exported: see '\[NEW\]'")

    def test_a_padding_token_with_a_row_of_its_own_is_left_behind(self):
        checkpoint = self.train("--placement pre")
        model, tokenizer = opened(self.exported(checkpoint))
        tokenizer.add_special_tokens({"pad_token": "[PAD]"})
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
        model.save_pretrained("padded")
        tokenizer.save_pretrained("padded")
        self.assertEqual(self.loss(self.imported("padded")), self.loss(checkpoint))

    def test_damaged_weights_are_refused_by_name(self):
        folder = self.exported(self.train("--placement pre"))
        path = self.copy(folder) / "model.safetensors"
        whole = load_file(folder / "model.safetensors")
        gain = whole.pop("model.norm.weight")
        for words, weights in (
            ("model.norm.weight is missing", {}),
            ("model.norm.weight is not finite", {"model.norm.weight": gain / 0}),
            ("model.norm.weight does not have the shape", {"model.norm.weight": gain[1:]}),
            ("adapter has no place", {"model.norm.weight": gain, "adapter": gain + 1}),
        ):
            save_file(whole | weights, path, {"format": "pt"})
            with self.subTest(words):
                self.assertNotImported(path.parent, words)
        path.write_bytes(path.read_bytes()[:-9])
        self.assertNotImported(path.parent, "cannot load")
        self.assertNotImported("nowhere", "config.json: No such file")

    def test_nothing_is_overwritten(self):
        checkpoint = self.train("--placement pre")
        before = checkpoint.read_bytes()
        result = in_python("import", self.exported(checkpoint), "--out", checkpoint)
        self.assertRefused(result, "exists")
        self.assertEqual(checkpoint.read_bytes(), before)
