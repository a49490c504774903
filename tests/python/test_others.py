"""Our methods against other people's code, on the same weights.

The library is held to the golden files, so here those are held to Transformers and PyTorch.
"""

import math
from unittest import mock

import torch
import torch.nn.functional as F
from common import ROOT, Case
from safetensors.torch import load_file
from transformers import DeepseekV4Config
from transformers.models.deepseek_v4.modeling_deepseek_v4 import DeepseekV4HyperConnection
from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextRMSNorm

import normtx
from normtx.convert.families import family_of, fits, their_model
from normtx.convert.llama import PRE_NORMS, LikeLlama
from normtx.norms import RMSNorm
from normtx.optimizers import Muon
from normtx.streams import hyper_streams


class Granite(LikeLlama):
    def their_settings(self, c):
        multipliers = {
            "residual_multiplier": 1.4 / math.sqrt(c.layers),
            "attention_multiplier": c.per_head**-0.5,
        }
        return super().their_settings(c) | multipliers


def read_golden(case):
    path = ROOT / "tests" / "golden" / f"{case}.safetensors"
    return normtx.load(path), load_file(path)


def deepseeks_mhc(b, x):
    """A placement that takes from DeepSeek V4 what to read, mix and write."""
    n = b.config.own["streams"]
    h = hyper_streams(b, x)
    c = DeepseekV4Config(hidden_size=b.width, hc_mult=n, rms_norm_eps=0.0)
    c.hc_eps = 0.0  # the paper has none
    weights = {
        theirs: torch.cat([b.module.get_parameter(f"{m}.{ours}") for m in ("read", "write", "mix")])
        for theirs, ours in (("fn", "dynamic.weight"), ("base", "static"), ("scale", "scale"))
    }
    diagonal = 4 * torch.eye(n).flatten()  # we store the mix's base less this
    weights["base"] = weights["base"] + F.pad(diagonal, (2 * n, 0))
    write, mix, x = torch.func.functional_call(DeepseekV4HyperConnection(c), weights, h)
    b.streams[0] = write[..., None] * b.branch(b.norm("in", x))[:, :, None] + mix.mT @ h
    return b.streams[0].sum(2)


def qwens_norm(ours, x, state):
    norm = Qwen3NextRMSNorm(x.shape[-1], eps=ours.config.eps)
    return torch.func.functional_call(norm, {"weight": ours.gain}, x)


class Others(Case):
    def assertMatches(self, got, want, name):
        """By the golden files' own tolerance"""
        allowed = 1e-4 * want.abs().max().item() + 1e-6
        self.assertLessEqual((got - want).abs().max().item(), allowed, name)

    def check_logits_and_go_back(self, logits, golden):
        self.assertMatches(logits, golden["test.logits"], "logits")
        targets = golden["test.targets"].long().flatten()
        F.cross_entropy(logits.flatten(0, 1), targets, ignore_index=-1).backward()

    def check_whole_model(self, case, name, family=None):
        ours, golden = read_golden(case)
        c = ours.config
        family = family or family_of(ours)
        self.assertTrue(fits(family, c))
        model = their_model(family, c, golden)
        self.assertEqual(type(model).__name__, name)
        self.check_logits_and_go_back(model(golden["test.tokens"].long()).logits, golden)
        for ours, theirs in family.names(c).items():
            scale, _ = family.scale_and_shift(c, ours)
            gradient = scale * model.get_parameter(theirs).grad
            self.assertMatches(gradient, golden[f"test.grad.{ours}"], ours)

    def check_with_their_part(self, model, golden):
        self.check_logits_and_go_back(model(golden["test.tokens"].long()), golden)
        for name, p in model.named_parameters():
            self.assertMatches(p.grad, golden[f"test.grad.{name}"], name)

    def test_whole_models(self):
        for case, name in (
            ("placement-pre", "LlamaForCausalLM"),
            ("llama3", "LlamaForCausalLM"),
            ("qwen3-zero-centred", "Qwen3ForCausalLM"),
            ("gemma2", "Gemma2ForCausalLM"),
            ("placement-depth-sandwich", "Gemma2ForCausalLM"),
            ("gemma3", "Gemma3ForCausalLM"),
            ("placement-olmo2", "Olmo2ForCausalLM"),
            ("respost-grouped", "Olmo2ForCausalLM"),
        ):
            with self.subTest(case):
                self.check_whole_model(case, name)

    def test_depth_scaled_is_granite(self):
        granite = Granite("granite", ("depth-scaled",), "none", PRE_NORMS)
        self.check_whole_model("placement-depth-scaled", "GraniteForCausalLM", granite)

    def test_mhc_is_deepseeks(self):
        model, golden = read_golden("placement-mhc")
        model.placement = normtx.Placement("mhc", deepseeks_mhc, normtx.FINAL)
        self.check_with_their_part(model, golden)

    def test_the_zero_centred_gain_is_qwens(self):
        with mock.patch.object(RMSNorm, "forward", qwens_norm):
            self.check_with_their_part(*read_golden("qwen3-zero-centred"))

    def test_muon_is_pytorchs_but_for_bfloat16(self):
        torch.manual_seed(0)
        for shape in ((12, 12), (10, 24), (24, 10)):
            start = torch.randn(shape)
            ours, theirs = start.clone(), start.clone()
            optimizers = [
                Muon([{"params": [ours], "lr": 0.02, "weight_decay": 0.3}]),
                torch.optim.Muon([theirs], lr=0.02, weight_decay=0.3),
            ]
            for _ in range(6):
                ours.grad = torch.randn(shape)
                theirs.grad = ours.grad.clone()
                for optimizer in optimizers:
                    optimizer.step()
            self.assertLess((ours - theirs).norm() / (theirs - start).norm(), 0.02, shape)
