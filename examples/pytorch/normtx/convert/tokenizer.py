"""A Transformers tokenizer in which each character is a token, as in normtx."""

import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, decoders, models, normalizers, processors
from transformers import PreTrainedTokenizerFast

from ..model import Transformer
from ..text import reads_lines

# BPE drops a character that it does not know, unless it has a token for those. With one that is
# not in the vocabulary either it fails, and its message quotes this.
UNKNOWN = "the text has a character that the model never saw"
PADDING = "<pad>"  # its number follows those of the characters


def token_name(character: int) -> str:
    """A byte that is not UTF-8 has no string of its own, so it becomes <0xE9>."""
    is_stray_byte = 0xDC80 <= character <= 0xDCFF
    return f"<0x{character - 0xDC00:02X}>" if is_stray_byte else chr(character)


def vocabulary(characters: list[int]) -> dict[str, int]:
    return {token_name(character): token for token, character in enumerate(characters)}


def make_tokenizer(model: Transformer, pads: bool) -> Any:
    tokens = vocabulary(model.characters)
    tokenizer = Tokenizer(models.BPE(tokens, merges=[], unk_token=UNKNOWN))
    tokenizer.normalizer = normalizers.Replace("\r\n", "\n")
    tokenizer.decoder = decoders.Fuse()
    special = {"pad_token": PADDING} if pads else {}
    if reads_lines(model):
        special |= {"bos_token": "\n", "eos_token": "\n"}
        start = [("\n", tokens["\n"])]
        tokenizer.post_processor = processors.TemplateProcessing(["\n", "$A"], special_tokens=start)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        model_max_length=model.config.context,
        model_input_names=["input_ids", "attention_mask"],
        clean_up_tokenization_spaces=False,
        split_special_tokens=True,  # "<pad>" in a text is five characters
        **special,
    )


def save_tokenizer(tokenizer: Any, folder: Path) -> None:
    """Under the class's name that Transformers 4 knows too"""
    tokenizer.save_pretrained(folder)
    path = folder / "tokenizer_config.json"
    entries = json.loads(path.read_bytes()) | {"tokenizer_class": "PreTrainedTokenizerFast"}
    path.write_text(json.dumps(entries, indent=2))


def check_tokenizer(folder: Path, characters: list[int], rows: int) -> bool:
    """Returns whether it has a padding token, which it may if the model has a row for that."""
    path = folder / "tokenizer.json"
    if not path.exists():
        return False
    try:
        tokenizer = PreTrainedTokenizerFast.from_pretrained(folder, local_files_only=True)
    except Exception as error:  # it has no one class for a file that is wrong
        raise ValueError(f"Transformers cannot load {path}: {error}") from error

    found = tokenizer.get_vocab()
    pads = tokenizer.pad_token_id == len(characters) < rows
    if pads:
        del found[tokenizer.pad_token]
    if differences := found.items() ^ vocabulary(characters).items():
        token, _ = max(differences, key=lambda entry: entry[1])
        raise ValueError(f"{path} does not have the vocabulary that was exported: see {token!r}")
    return bool(pads)
