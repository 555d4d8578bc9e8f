"""Generation against transformers and llama.cpp, and Self-Extend against its formula in PyTorch."""

import shutil

import pytest
import tiny_models
import torch
from library import Generator
from reference import build_tokenizer
from transformers.models.llama.modeling_llama import rotate_half

PROMPT = "In the beginning there was the word, and then the rest."
GREEDY = ["--temp", "0", "--precision", "f32"]


def greedy(model, ids, count, **options):
    output = model.generate(torch.tensor([ids]), max_new_tokens=count, do_sample=False, **options)
    return output[0, len(ids) :].tolist()


def ends():
    return {"eos_token_id": [tiny_models.END_OF_TEXT, tiny_models.IM_END], "pad_token_id": tiny_models.IM_END}


@pytest.mark.parametrize(
    "variant", ["llama3", "mistral", "qwen2", "qwen3", "gemma2", "gemma3", "phi3", "smollm3"]
)
def test_greedy_answers_with_a_repeat_penalty_are_those_of_transformers(hone, tiny, variant):
    turn = [{"role": "user", "content": PROMPT}]
    ids = build_tokenizer().apply_chat_template(turn, add_generation_prompt=True, return_dict=False)
    expected = greedy(tiny(variant).model, ids, 24, repetition_penalty=1.3, **ends())
    options = ["-p", PROMPT, "-n", 24, "--repeat-penalty", 1.3, "--repeat-last-n", -1, "--json", *GREEDY]
    for model in (tiny(variant).gguf, tiny(variant).folder):
        assert hone("run", "-m", model, *options).done["ids"] == expected


def test_a_batch_gives_each_prompt_the_answer_that_transformers_does(hone, tiny):
    random = torch.Generator().manual_seed(0)
    shared = torch.randint(256, (9,), generator=random).tolist()
    prompts = [
        shared[: n % 10] + torch.randint(256, (1 + n % 23,), generator=random).tolist() for n in range(70)
    ]
    expected = [greedy(tiny("qwen3").model, prompt, 6, **ends()) for prompt in prompts]
    with Generator(hone, tiny("qwen3").gguf, context=64, pass_tokens=24) as generator:
        assert generator.answers([*prompts, [1] * 64], 6) == [*expected, []]


def self_extend_distances(count, group, window):
    """How far back each key seems to each query, after Jin et al. (2024)."""
    query, key = torch.arange(count)[:, None], torch.arange(count)[None, :]
    return torch.where(
        query - key < window, query - key, query // group + window - window // group - key // group
    )


def self_extend_logits(model, ids, group, window):
    """RoPE depends only on distance, so this turns a copy of each query for each key, and never a key."""
    distances = self_extend_distances(len(ids), group, window)
    future = torch.ones_like(distances).triu(1).bool()
    x = model.model.embed_tokens(torch.tensor(ids))
    cos, sin = model.model.rotary_emb(x, distances)
    for layer in model.model.layers:
        attention, normed = layer.self_attn, layer.input_layernorm(x)
        q, k, v = (
            projection(normed).unflatten(-1, (-1, attention.head_dim)).transpose(0, 1)
            for projection in (attention.q_proj, attention.k_proj, attention.v_proj)
        )
        k, v = (heads.repeat_interleave(attention.num_key_value_groups, 0) for heads in (k, v))
        turned = q[:, :, None] * cos + rotate_half(q)[:, :, None] * sin
        scores = (turned * k[:, None]).sum(-1).masked_fill(future, -torch.inf) * attention.scaling
        x = x + attention.o_proj((scores.softmax(-1) @ v).transpose(0, 1).flatten(1))
        x = x + layer.mlp(layer.post_attention_layernorm(x))
    return model.lm_head(model.model.norm(x))


def test_the_formula_gives_the_papers_distances():
    assert self_extend_distances(10, 2, 4)[9].tolist() == [6, 6, 5, 5, 4, 4, 3, 2, 1, 0]


@pytest.mark.parametrize(
    ("group", "window", "pass_tokens"), [(1, 4, 512), (2, 4, 512), (3, 16, 13), (8, 33, 1)]
)
@pytest.mark.parametrize("form", ["gguf", "folder"])
@torch.no_grad()
def test_self_extend_matches_its_formula(hone, tiny, form, group, window, pass_tokens):
    reference = tiny("llama")
    ids = torch.randint(256, (100,), generator=torch.Generator().manual_seed(1)).tolist()
    expected = -self_extend_logits(reference.model, ids[:-1], group, window).log_softmax(-1)
    plain = -reference.model(torch.tensor([ids[:-1]])).logits[0].log_softmax(-1)
    assert ((expected - plain).abs().max() > 0.05) == (group > 1)
    options = {"group": group, "neighbours": window, "pass_tokens": pass_tokens}
    with Generator(hone, getattr(reference, form), **options) as generator:
        # One column of the logits at a time, at every position.
        for label in range(0, tiny_models.VOCABULARY, 7 if pass_tokens > 1 else 97):
            losses = torch.tensor(generator.losses(ids, [label] * len(ids))[1:])
            torch.testing.assert_close(losses, expected[:, label], atol=1e-4, rtol=0)


def test_llama_cpps_chat_command_runs_to_twenty_times_its_context(hone, llama, tiny, tmp_path):
    llama("quantize", tiny("llama-wide").gguf, tmp_path / "model.gguf", "Q2_K", 1)
    (tmp_path / "prompt.txt").write_text("A talk between the User and Bob.\nUser:\n")
    options = (
        "-ngl 99 -c 1024 -b 256 --repeat_penalty 1.1 --color -i -r User: -f prompt.txt "
        "--override-kv tokenizer.ggml.pre=str:llama3 -gan 2 -gaw 256 -n 20 -t 1 --json"
    )
    answers = hone("chat", "-m", "model.gguf", *options.split(), input=f"{PROMPT * 6}\n" * 100).events(
        "answer"
    )
    assert len(answers) == 100
    assert sum(answer["dropped_tokens"] for answer in answers) > 20 * 1024


@pytest.fixture(scope="module")
def real_gguf(module_hone, real_model):
    module_hone("convert", "-m", real_model, "-o", "real.gguf", "--type", "F32")
    yield module_hone.folder / "real.gguf"
    shutil.rmtree(module_hone.folder)


def test_the_real_model_answers_as_llama_cpp_does_with_an_adapter_and_without(
    hone, llama, real_gguf, tmp_path
):
    adapter = tiny_models.write_adapter(tmp_path / "adapter.gguf", real_gguf, alpha=24)
    common = ["-m", real_gguf, "-p", "The three largest cities in Europe are", "-n", 24, "--temp", 0, "-t", 2]
    answers = []
    for lora in ([], ["--lora", adapter]):
        peer = llama(
            "completion",
            *common,
            *lora,
            "-no-cnv",
            "--no-display-prompt",
            "-c",
            256,
            "-ctk",
            "f32",
            "-ctv",
            "f32",
            "-fa",
            "off",
        )
        answers.append(hone("run", *common, *lora, "--raw", "--precision", "f32").out.strip())
        assert answers[-1] == peer.stdout.removesuffix("[end of text]\n\n\n").strip()
    assert answers[0] != answers[1]


def test_the_real_model_answers_as_transformers_does(hone, real_model):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    turn = [{"role": "user", "content": "Why is the sky blue?"}]
    ids = AutoTokenizer.from_pretrained(real_model).apply_chat_template(
        turn, add_generation_prompt=True, return_dict=False
    )
    expected = greedy(AutoModelForCausalLM.from_pretrained(real_model, dtype=torch.float32), ids, 24)
    assert (
        hone("run", "-m", real_model, "-p", turn[0]["content"], "-n", 24, "--json", *GREEDY).done["ids"]
        == expected
    )
