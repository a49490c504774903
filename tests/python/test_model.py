"""The package's model, used as any other nn.Module."""

import copy
import itertools
import pickle
from unittest import mock

import torch
import torch.nn.functional as F
from common import ROOT, Case, greedy, off_the_sphere, run
from safetensors.torch import load_file, save_file
from torch.utils._python_dispatch import TorchDispatchMode

import normtx
from normtx.checkpoint import read_metadata, weights_of
from normtx.norms import NORMS
from normtx.placements import PLACEMENTS
from normtx.zoo import ARCHS

SMALL = dict(vocab=20, context=8, layers=2, heads=2, width=16)
MAIN = ("post", "pre", "peri", "ngpt")
EVERY_KIND = [
    *(dict(placement=name) for name in PLACEMENTS),
    *(dict(norm=name, qk_norm="head", bias=1, partial=0.5) for name in NORMS),
    *(dict(arch=name) for name in ARCHS),
    *(dict(pos=name, dropout=0.1) for name in ("learned", "sinusoidal", "t5")),
    dict(placement="ngpt", slerp=1, s_z_form="fixed", kv_heads=1, attention_cap=2, logit_cap=2),
    dict(weight_norm=1, embed_rank=4, tie=1, label_smoothing=0.1),
]


def batch(device="cpu"):
    tokens, targets = torch.randint(20, (2, 3, 8), generator=torch.Generator().manual_seed(0))
    lengths = torch.tensor([8, 8, 8], device=device)
    return dict(
        tokens=tokens.to(device),
        targets=targets.to(device),
        lengths=lengths,
        source=tokens.to(device),
    )


class Operations(TorchDispatchMode):
    """Lists each operation's name, and its tensors."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        leaves = torch.utils._pytree.tree_leaves((args, result))
        self.seen.append((str(operation), [x for x in leaves if isinstance(x, torch.Tensor)]))
        return result


class Devices(Case):
    def test_every_model_runs_on_another_device(self):
        for settings in EVERY_KIND:
            with self.subTest(**settings):
                model = normtx.create(**SMALL, **settings).to("meta")
                inputs = batch("meta")
                with Operations() as operations:
                    model(**inputs).backward()
                self.assertTrue(all(p.grad.is_meta for p in model.parameters()))

                # The meta device lets some tensors of the CPU in, where a GPU would not.
                for name, tensors in operations.seen:
                    self.assertEqual(
                        {x.device.type for x in tensors if x.dim()} - {"meta"}, set(), name
                    )

    def test_a_model_is_made_on_the_default_device(self):
        with torch.device("meta"):
            model = normtx.create(placement="ngpt", width=768, heads=12, layers=2)
        self.assertTrue(all(p.is_meta for p in model.parameters()))

    def test_under_autocast_the_norms_and_the_stream_stay_in_float32(self):
        for settings in EVERY_KIND:
            with self.subTest(**settings):
                model = normtx.create(**SMALL, **settings | dict(dropout=0))
                exact = model(**batch())
                state = model.begin(batch()["tokens"], source=batch()["source"])
                state.watched = {}
                with torch.autocast("cpu", torch.bfloat16), Operations() as operations:
                    loss = sum(model.losses(state, model.logits(state), batch()["targets"]))
                loss.backward()
                self.assertAlmostEqual(loss.item(), exact.item(), delta=0.03)
                self.assertTrue(all(p.grad.isfinite().all() for p in model.parameters()))

                def types_in(*words):
                    named = [x for name, x in operations.seen if any(w in name for w in words)]
                    return {x.dtype for x in itertools.chain(*named)}  # noqa: B023

                self.assertEqual(types_in(".mm.", ".addmm."), {torch.bfloat16})
                self.assertLessEqual(types_in("rsqrt", "_norm", "erf"), {torch.float32})
                streams = {x.dtype for name, x in state.watched.items() if name != "logits"}
                self.assertEqual(streams, {torch.float32})

    def test_a_model_runs_in_bfloat16_throughout(self):
        for settings in EVERY_KIND:
            with self.subTest(**settings):
                model = normtx.create(**SMALL, **settings).eval()
                exact = model(**batch()).item()
                self.assertAlmostEqual(model.bfloat16()(**batch()).item(), exact, delta=0.05)

    def test_the_main_placements_compile_with_no_graph_break(self):
        for placement in MAIN:
            with self.subTest(placement):
                torch.compiler.reset()
                model = normtx.create(**SMALL, placement=placement)
                twin = copy.deepcopy(model)
                compiled = torch.compile(twin, fullgraph=True, backend="aot_eager")
                for each in (model, compiled):
                    optimizer = torch.optim.SGD(each.parameters(), lr=0.1)
                    with torch._dynamo.config.patch(error_on_recompile=True):
                        for _ in range(2):
                            each(**batch()).backward()
                            optimizer.step()
                torch.testing.assert_close(twin.state_dict(), model.state_dict())
                torch.testing.assert_close(compiled(batch()["tokens"]), model(batch()["tokens"]))

    def test_a_copy_like_dataparallels_has_the_same_scales(self):
        model = normtx.load(self.train("--placement ngpt --steps 5"))
        wanted = model(batch()["tokens"])
        for module in model.modules():
            vars(module).update({name: p.clone() for name, p in module._parameters.items()})
            module._parameters.clear()
        torch.testing.assert_close(model(batch()["tokens"]), wanted)

    def test_attention_is_pytorchs_where_that_fits(self):
        for placement in MAIN:
            model = normtx.create(**SMALL, placement=placement, kv_heads=1, dropout=0.1)
            fused = mock.Mock(wraps=F.scaled_dot_product_attention)
            with mock.patch.object(F, "scaled_dot_product_attention", fused):
                model(**batch())
            self.assertEqual(fused.call_count, SMALL["layers"])


class Sphere(Case):
    def test_any_optimizer_keeps_ngpt_on_it(self):
        model = normtx.load(self.train("--placement ngpt --steps 1"))
        for each in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model)).double()):
            for kind in (torch.optim.SGD, torch.optim.AdamW):
                before = each.embed.weight.clone()
                optimizer = kind(each.parameters(), lr=0.1)
                each.train()(**batch()).backward()
                optimizer.step()
                self.assertGreater((each.embed.weight - before).abs().max(), 1e-3)
                self.assertLess(off_the_sphere(each), 1e-6)

    def test_what_an_optimizer_does_not_move_is_left_alone(self):
        trained, other = (normtx.create(**SMALL, placement="ngpt") for _ in range(2))
        for model in (trained, other):
            model.head.weight.requires_grad_(False).mul_(2)
        trained(**batch()).backward()
        torch.optim.SGD(trained.parameters(), lr=0.1).step()
        torch.testing.assert_close(trained.head.weight.norm(dim=1), torch.full((20,), 2.0))
        self.assertEqual((trained.updates, other.updates), (1, 0))


class Files(Case):
    def test_a_model_comes_back_as_it_was(self):
        for flags in ("--placement ngpt", "--norm batch --share 1 --lines 1", "--tie 1 --arch moe"):
            with self.subTest(flags):
                path = self.train(f"{flags} --val_fraction 0.2 --steps 5")
                model = normtx.load(path)
                normtx.save(torch.compile(model), "back")
                weights = {k: v for k, v in load_file(path).items() if not k.startswith("train.")}
                torch.testing.assert_close(load_file("back"), weights, rtol=0, atol=0)
                self.assertEqual(self.loss("back"), self.loss(path))
                of_the_run = {"train.step", "train.note", "text.val_fraction"}
                lost = read_metadata(path).items() - read_metadata("back").items()
                self.assertEqual({key for key, _ in lost}, of_the_run)

    def test_the_state_dict_has_a_checkpoints_names(self):
        path = self.train("--steps 1 --weights_only 1")
        self.assertEqual({*normtx.load(path).state_dict(), "text.vocab"}, load_file(path).keys())

    def test_it_writes_what_sample_does(self):
        path = self.train("--context 8")
        model = normtx.load(path).train()
        self.assertEqual("the " + normtx.generate(model, "the ", 40, 0), greedy(path, "the ", 40))
        sampled = run("sample", path, "--length", 40, "--temperature", 0.8, "--seed", 7)
        self.assertEqual(normtx.generate(model, "", 40, 0.8, seed=7), sampled)
        self.assertTrue(model.training)

    def test_what_has_no_twin_is_refused_by_name(self):
        for flags, words in (
            ("--arch adaptive", "arch 'adaptive' has no PyTorch version"),
            ("--arch t5-moe", "arch 't5-moe' has no PyTorch version"),
            ("--arch t5 --study 1", "study 1 has no PyTorch version"),
            ("--arch t5 --shaw 1", "shaw 1 has no PyTorch version"),
        ):
            with self.subTest(flags), self.assertRaisesRegex(ValueError, words):
                normtx.load(self.train(f"{flags} --steps 1"))

    def test_a_damaged_file_is_refused_by_name(self):
        path = self.train("--steps 1")
        tensors, metadata = load_file(path), read_metadata(path)
        gain = tensors.pop("final.gain")
        for words, more, settings in (
            ("final.gain is missing", {}, {}),
            ("final.gain is not finite", {"final.gain": gain / 0}, {}),
            ("final.gain does not have the shape", {"final.gain": gain[1:]}, {}),
            ("unknown tensor 'adapter'", {"final.gain": gain, "adapter": gain + 1}, {}),
            ("unknown setting 'window'", {"final.gain": gain}, {"window": "4"}),
            ("placement 'theirs' has no PyTorch version", {}, {"placement": "theirs"}),
            ("heads must be a whole number", {}, {"heads": "0"}),
        ):
            save_file(tensors | more, "damaged", metadata | settings)
            with self.subTest(words), self.assertRaisesRegex(ValueError, f"damaged: .*{words}"):
                normtx.load("damaged")
        with self.assertRaisesRegex(ValueError, "not a normtx checkpoint"):
            normtx.load(self.text)
        with self.assertRaises(FileNotFoundError):
            normtx.load("nowhere")

    def test_saving_loses_nothing(self):
        path = self.train("--steps 1")
        before = path.read_bytes(), self.text.read_bytes()
        model = normtx.load(path)
        with self.assertRaisesRegex(ValueError, "not a checkpoint"):
            normtx.save(model, self.text)
        weights_of(model)["final.gain"][0] = torch.nan
        with self.assertRaisesRegex(ValueError, "final.gain is not finite"):
            normtx.save(model, path)
        self.assertEqual((path.read_bytes(), self.text.read_bytes()), before)

    def test_a_checkpoint_of_release_1_0_opens(self):
        folder = ROOT / "tests" / "format1"
        path = folder / "model.safetensors"
        prompt = (folder / "text.txt").read_text()[:3]
        written = normtx.generate(normtx.load(path), prompt, 20, 0)
        self.assertEqual(prompt + written, greedy(path, prompt, 20))
