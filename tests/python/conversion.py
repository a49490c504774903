"""What the tests of export.py and import.py share."""

import json

from common import BUILD, GPT2, Case, in_python, succeeded
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

import normtx
from normtx.convert.exporting import loss_in_transformers, text_for

CAPS = "--attention_cap 0.5 --logit_cap 4"
FAMILIES = [
    ("LlamaForCausalLM", "--placement pre"),
    ("LlamaForCausalLM", "--placement pre --act reglu --tie 1"),
    ("LlamaForCausalLM", "--placement pre --kv_heads 2 --zero_centred 1"),
    ("LlamaForCausalLM", "--placement pre --head_size 6"),
    ("Qwen3ForCausalLM", "--placement pre --qk_norm head"),
    ("Gemma2ForCausalLM", "--placement sandwich --act geglu"),
    ("Gemma2ForCausalLM", f"--placement depth-sandwich {CAPS} --kv_heads 1 --tie 1"),
    ("Gemma3ForCausalLM", "--placement sandwich --qk_norm head --tie 1 --zero_centred 1"),
    ("Olmo2ForCausalLM", "--placement olmo2"),
    ("GPT2LMHeadModel", f"{GPT2} --tie 1"),
    ("GPT2LMHeadModel", f"{GPT2} --bias 1 --zero_centred 1"),
]

logging.disable_progress_bar()
logging.set_verbosity_error()


def edit_json(path, **entries):
    path.write_text(json.dumps(json.loads(path.read_text()) | entries))


def opened(folder):
    """The model and its tokenizer. Only a folder that carries code is trusted with it."""
    trust = dict(trust_remote_code=(folder / "modeling.py").exists())
    tokenizer = AutoTokenizer.from_pretrained(folder, **trust)
    return AutoModelForCausalLM.from_pretrained(folder, **trust), tokenizer


class Conversion(Case):
    def export(self, checkpoint, *flags):
        """It fails unless PyTorch's loss is that of eval."""
        return in_python("export", checkpoint, self.text, "--eval", BUILD / "eval", *flags)

    def exported(self, checkpoint, *flags):
        folder = self.new_path()
        succeeded(self.export(checkpoint, "--out", folder, *flags))
        return folder

    def imported(self, folder, *flags):
        path = self.new_path()
        succeeded(in_python("import", folder, "--out", path, *flags))
        return path

    def assertNotImported(self, folder, words):
        self.assertRefused(in_python("import", folder, "--out", "refused"), words)
        self.assertFalse((self.folder / "refused").exists())

    def loss_of(self, theirs, checkpoint):
        """That of a Transformers model with the checkpoint's vocabulary and context"""
        ours = normtx.load(checkpoint)
        return loss_in_transformers(theirs.eval(), ours, text_for(ours, self.text))
