"""The committed golden files: for each name, the settings that differ from TINY."""

from typing import Any

from normtx.functions import GATED, PLAIN
from normtx.norms import NORMS
from normtx.placements import PLACEMENTS
from normtx.zoo import ARCHS

Settings = dict[str, Any]

TINY = dict(vocab=11, context=7, layers=2, heads=2, width=12, ff=10)
GPT2 = dict(norm="layer", act="gelu", pos="learned", bias=1, tie=1)
GROUPED = dict(heads=4, kv_heads=2, width=16)
PLACEMENT_NEEDS: dict[str, Settings] = {
    "olmo2": dict(qk_norm="full"),
    "hybrid": dict(qk_norm="head"),
    "mixln": dict(layers=4),
    "depth-scaled": dict(layers=3),  # at 2, its factor is too near 1
}
ZOO_NEEDS: dict[str, Settings] = {
    "universal": dict(share=1, layers=4),
    "t5": dict(pos="t5", context=21, vocab=19),
    "lightconv": dict(context=12),
    "dynconv": dict(context=12),
}


def ngpt_with_scales(**parts: Any) -> Settings:
    """The same form, init or scale for all four of nGPT's learned scales."""
    settings: Settings = dict(placement="ngpt")
    for scale in ("alpha", "s_qk", "s_uv", "s_z"):
        settings |= {f"{scale}_{part}": value for part, value in parts.items()}
    return settings


BASIC_CASES: dict[str, Settings] = {
    **{
        f"placement-{name}": dict(placement=name, **PLACEMENT_NEEDS.get(name, {}))
        for name in PLACEMENTS
    },
    **{f"norm-{name}": dict(placement="peri", norm=name, partial=0.3, bias=1) for name in NORMS},
    **{f"act-{name}": dict(act=name, layers=1) for name in [*PLAIN, *GATED]},
    **{f"pos-{name}": dict(pos=name, context=21) for name in ("learned", "sinusoidal", "t5")},
    "pos-none": dict(pos="none", context=21),
    "gpt1": dict(GPT2, placement="post"),
    "gpt2": GPT2,
    "gemma3": dict(placement="sandwich", act="geglu", qk_norm="head"),
    "ngpt-gelu": dict(placement="ngpt", act="gelu"),
    "albert": dict(GPT2, placement="post", share=1, embed_rank=5, layers=3),
    "weight-norm": dict(placement="none", weight_norm=1),
    "llama3": GROUPED,
    # The caps are low enough to bend these small scores and logits.
    "gemma2": dict(
        GROUPED, placement="sandwich", act="geglu", tie=1, attention_cap=0.7, logit_cap=1.5
    ),
    "qwen3-zero-centred": dict(GROUPED, qk_norm="head", zero_centred=1),
    "respost-grouped": dict(GROUPED, placement="respost", qk_norm="full"),
    "ngpt-grouped": dict(GROUPED, placement="ngpt", logit_cap=0.5, layers=1),
    "hybrid-starred": dict(placement="hybrid", qk_norm="head", starred=1, kv_heads=1),
    "capped-t5": dict(pos="t5", attention_cap=0.7, context=21, layers=1),
    "head-size": dict(heads=5, head_size=4, qk_norm="head", placement="normformer"),
    "ngpt-head-size": dict(placement="ngpt", head_size=10, layers=1),
    "label-smoothing": dict(label_smoothing=0.2, layers=1),
    "hyper-streams": dict(placement="hyper", streams=3),
    "own-slope": dict(norm="derf", slope=0.4, layers=1),
    "own-layerscale-init": dict(placement="layerscale", layerscale_init=0.7, layers=1),
    "mhc-streams": dict(placement="mhc", streams=2, layers=1),
}

# These files also hold the logits in evaluation mode after the six steps.
EVALUATED_CASES: dict[str, Settings] = {
    "ablation-frozen-gain": dict(placement="peri", freeze="*.out.gain+embed.weight"),
    "ablation-scalar": ngpt_with_scales(form="scalar"),
    "ablation-fixed": dict(ngpt_with_scales(form="fixed"), s_z_init=3.0),
    "ablation-scales": ngpt_with_scales(init=0.4, scale=0.7),
    "ablation-raw-qk": dict(placement="ngpt", raw_qk=1),
    "ablation-slerp": dict(placement="ngpt", slerp=1),
    "ablation-centre": dict(init_mean=0.2),
    "ablation-bf16": dict(bf16=1, layers=1),
    "adafactor": dict(optimizer="adafactor"),
    "batch-running": dict(norm="batch", qk_norm="head"),
    "long-context": dict(pos="t5", context=150, layers=1),
    **{f"zoo-{name}": dict(arch=name, **ZOO_NEEDS.get(name, {})) for name in list(ARCHS)[1:]},
    **{f"zoo-gru-{n}": dict(arch="gru", norm=n, partial=0.3) for n in ("layer", "prms", "l2")},
    "zoo-gru-weight-norm": dict(arch="gru", placement="none", weight_norm=1),
    "zoo-moe-ngpt": dict(arch="moe", placement="ngpt"),
    "power-running": dict(norm="power", placement="subln", warmup=3),
    "muon": dict(optimizer="muon", ff=20, layers=1),
    "muon-settings": dict(optimizer="muon", momentum=0.5, adam_lr=0.02, rates="*.o.*:3", layers=1),
    "rates-and-decays": dict(rates="embed.*:10+*.gain:0.5", decays="*.gain:2+*.attn.*.weight:0"),
}
CASES = BASIC_CASES | EVALUATED_CASES
