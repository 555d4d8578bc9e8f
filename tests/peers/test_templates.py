"""The template engine against jinja2 as transformers sets it up, and chat ids against apply_chat_template.

Real templates come from the trl package, where it is installed, and from any folders of *.jinja files that
$HONE_TEMPLATES lists.
"""

import importlib.util
import json
import os
import re
import subprocess
from datetime import date
from pathlib import Path

import pytest
import tiny_models
from jinja2 import TemplateError
from tokenizers import AddedToken, SentencePieceBPETokenizer, Tokenizer
from transformers import PreTrainedTokenizerFast
from transformers.utils.chat_template_utils import _compile_jinja_template

TODAY = date(2025, 3, 9)
CONSTRUCTS = (Path(__file__).parents[1] / "template" / "constructs.txt").read_text().splitlines()
VALUES = {
    "words": ["pear", "Fig", "apple"],
    "people": [{"name": "Al", "age": 41, "pet": {"kind": "cat"}}, {"name": "Bo", "age": 7}],
    "data": {"whole": 1, "real": 1.0, "big": 2**60 + 1, "schema": {"type": "array", "items": {}}, "no": None},
}


def say(role, content, **more):
    return {"role": role, "content": content, **more}


PARAMETERS = {
    "city": {"type": "string", "description": "Where, such as 'Zürich'"},
    "days": {"type": "array", "items": {"type": "integer"}, "description": "Which days"},
    "unit": {"type": "string", "enum": ["C", "F"], "description": "The unit", "default": "C"},
}
SCHEMA = {"type": "object", "properties": PARAMETERS, "required": ["city"]}
TOOLS = [
    {"type": "function", "function": {"name": "weather", "description": "Tell it", "parameters": SCHEMA}}
]
ARGUMENTS = {"city": "Zürich", "days": [1, 2.0], "exact": True}
CALL = {"id": "abc123xyz", "type": "function", "function": {"name": "weather", "arguments": ARGUMENTS}}
TURNS = [say("user", " Où? "), say("assistant", "Ici.\nLà."), say("user", "Why?"), say("assistant", "So.")]
THOUGHT = "First, think.\n"
CONVERSATIONS = {
    "turns": {"messages": TURNS},
    "system": {"messages": [say("system", "Be brief."), *TURNS]},
    "no thinking": {"messages": TURNS, "variables": {"enable_thinking": False}},
    "inline reasoning": {
        "messages": [TURNS[0], say("assistant", f"<think>\n{THOUGHT}</think>\n\nIci."), *TURNS[2:]]
    },
    "reasoning": {
        "messages": [*TURNS[:3], say("assistant", "So.", reasoning_content=THOUGHT, thinking=THOUGHT)]
    },
    "tools": {
        "tools": TOOLS,
        "messages": [
            say("system", "Be brief."),
            say("user", "Rain?"),
            say("assistant", "", tool_calls=[CALL]),
            say("tool", '{"rain": 0.5}', name="weather", tool_call_id=CALL["id"]),
            say("assistant", "A little."),
        ],
    },
}


def real_templates():
    folders = [Path(folder) for folder in os.environ.get("HONE_TEMPLATES", "").split(os.pathsep) if folder]
    if package := importlib.util.find_spec("trl"):
        folders.append(Path(package.origin).parent / "chat_templates")
    return [path for folder in folders for path in sorted(folder.glob("*.jinja"))]


def template_of(family):
    found = [path.read_text() for path in real_templates() if path.stem == family]
    return found[0] if found else pytest.skip("trl is not installed")


@pytest.fixture
def ask(hone):
    """Sends requests to tests/template/driver.c, and returns its answers."""

    def run(requests, *model):
        driver = hone.program.parents[1] / "tests" / "template" / "template-driver"
        lines = "".join(json.dumps(request) + "\n" for request in requests)
        process = subprocess.run([driver, *model], input=lines.encode(), capture_output=True, check=True)
        return [json.loads(line.decode(errors="replace")) for line in process.stdout.splitlines()]

    return run


def disagreements(ask, cases):
    """The (template, variables) on which the two engines differ. A refusal agrees with a refusal."""
    today = {"today": TODAY.isoformat()}
    answers = ask({"template": text, "variables": variables | today} for text, variables in cases)
    found = []
    for (text, variables), answer in zip(cases, answers, strict=True):
        try:
            expected = _compile_jinja_template(text).render(**variables, strftime_now=TODAY.strftime)
        except (TemplateError, TypeError, ValueError, ArithmeticError, SyntaxError) as error:
            expected = error
        if answer.get("text") != (None if isinstance(expected, Exception) else expected):
            found.append((text[:200], expected, answer))
    return found


def test_each_construct_renders_as_in_jinja2(ask):
    lines = [line for line in CONSTRUCTS if line and not line.startswith("#")]
    cases = [(line.replace("⏎", ending), VALUES) for line in lines for ending in ("\n", "\r\n")]
    assert disagreements(ask, cases) == []


@pytest.mark.parametrize("path", real_templates(), ids=lambda path: path.stem)
def test_a_real_template_renders_as_in_jinja2(ask, path):
    cases = []
    for conversation in CONVERSATIONS.values():
        messages = conversation["messages"]
        shared = {
            "bos_token": "<s>",
            "eos_token": "</s>",
            "tools": conversation.get("tools"),
            "documents": None,
        }
        for count in range(1, len(messages) + 1):
            prompt = messages[count - 1]["role"] != "assistant"
            own = {"messages": messages[:count], "add_generation_prompt": prompt}
            cases.append((path.read_text(), shared | conversation.get("variables", {}) | own))
    assert disagreements(ask, cases) == []


def answers_of(reply):
    """(prompt, answer) as ids, for each run of labelled tokens."""
    found = []
    for begin, end in zip([0, *reply["ends"]], reply["ends"]):
        ids, labels = reply["ids"][begin:end], reply["labels"][begin:end]
        assert all(label in (token, -100) for token, label in zip(ids, labels, strict=True))
        marks = "".join("-x"[label != -100] for label in labels)
        found += [(ids[: run.start()], ids[run.start() : run.end()]) for run in re.finditer("x+", marks)]
    return found


def test_ids_and_labels_are_those_of_apply_chat_template(ask, real_model):
    tokenizer = PreTrainedTokenizerFast.from_pretrained(real_model)
    # The model's own template, with the marks that transformers needs to find the answers.
    answer = "{% generation %}{{ message.content + '<|im_end|>' }}{% endgeneration %}"
    marked, count = re.subn(
        r"\{\{'<\|im_start\|>' \+ message\['role'\].*?\}\}",
        lambda turn: (
            "{% if message.role == 'assistant' %}{{ '<|im_start|>assistant\\n' }}"
            + f"{answer}{{{{ '\\n' }}}}{{% else %}}{turn[0]}{{% endif %}}"
        ),
        tokenizer.chat_template,
        flags=re.DOTALL,
    )
    assert count == 1
    for name in ("turns", "system", "inline reasoning"):
        messages = CONVERSATIONS[name]["messages"]
        expected = tokenizer.apply_chat_template(
            messages, chat_template=marked, return_dict=True, return_assistant_tokens_mask=True
        )
        assert expected["input_ids"] == tokenizer.apply_chat_template(messages, return_dict=False)
        (reply,) = ask([{"messages": messages}], real_model)
        # Nothing is learned from the line break after the last end token.
        assert reply["ids"] == expected["input_ids"][:-1]
        assert [int(label != -100) for label in reply["labels"]] == expected["assistant_masks"][:-1]


# Each family's template in trl, the token that ends its answers, and the conversations that it can hold.
CHATS, ALL = ("turns", "system", "no thinking"), tuple(CONVERSATIONS)
FAMILIES = {
    "llama3": ("<|eot_id|>", CHATS),
    "llama3_1": ("<|eot_id|>", (*CHATS, "tools")),
    "llama3_2": ("<|eot_id|>", (*CHATS, "tools")),
    "tinyllama": ("</s>", CHATS),
    "mistral": ("</s>", CHATS),
    "mistral_7b_v0_3": ("</s>", (*CHATS, "tools")),
    "mistral_nemo": ("</s>", (*CHATS, "tools")),
    "smollm2": ("<|im_end|>", CHATS),
    "smollm3": ("<|im_end|>", (*CHATS, "inline reasoning")),
    "qwen2_5": ("<|im_end|>", (*CHATS, "tools")),
    "qwen3": ("<|im_end|>", ALL),
    "gemma": ("<end_of_turn>", ("turns",)),
    "gemma3": ("<end_of_turn>", CHATS),
    "phi3": ("<|end|>", CHATS),
    "phi3_5": ("<|end|>", CHATS),
}


@pytest.fixture(scope="module", params=["byte-level", "sentencepiece"])
def vocabulary(request, real_model, tmp_path_factory):
    """A tokenizer with every family's control tokens, and its folder."""
    if request.param == "byte-level":
        tokenizer = PreTrainedTokenizerFast.from_pretrained(real_model)
    else:
        learner = SentencePieceBPETokenizer()
        bytes_ = [f"<0x{byte:02X}>" for byte in range(256)]
        learner.train_from_iterator(CONSTRUCTS, 900, special_tokens=["<unk>", *bytes_], show_progress=False)
        layout = json.loads(learner.to_str())
        layout["model"]["byte_fallback"] = True
        layout["added_tokens"] = layout["added_tokens"][:1]
        layout["normalizer"] = None
        layout["pre_tokenizer"] |= {"prepend_scheme": "first", "split": False}
        layout["decoder"] = {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, layout["decoder"]]}
        tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(json.dumps(layout)))
    controls = [end for end, _ in FAMILIES.values()] + [
        "[INST]",
        "[/INST]",
        "<start_of_turn>",
        "<|im_start|>",
    ]
    controls += [
        f"<|{name}|>" for name in ("user", "assistant", "system", "start_header_id", "end_header_id")
    ]
    tokenizer.add_special_tokens({"bos_token": "<s>", "eos_token": "</s>"})
    tokenizer.add_tokens([AddedToken(text, special=True, normalized=False) for text in controls], True)
    folder = tmp_path_factory.mktemp("vocabulary")
    tokenizer.save_pretrained(folder)
    return tokenizer, folder


@pytest.mark.parametrize("family", FAMILIES)
def test_each_answer_follows_the_prompt_that_transformers_gives_it(ask, vocabulary, family):
    (tokenizer, folder), (end, names), text = vocabulary, FAMILIES[family], template_of(family)
    conversations = [CONVERSATIONS[name] for name in names]
    today = {"today": TODAY.isoformat()}
    requests = [c | {"template": text, "variables": c.get("variables", {}) | today} for c in conversations]
    for conversation, reply in zip(conversations, ask(requests, folder), strict=True):
        assert "error" not in reply
        messages = conversation["messages"]
        settings = {"chat_template": text, "tools": conversation.get("tools"), "strftime_now": TODAY.strftime}
        settings |= conversation.get("variables", {})
        places = [i for i, message in enumerate(messages) if message["role"] == "assistant"]
        for i, (prompt, answer) in zip(places, answers_of(reply), strict=True):
            asked = tokenizer.apply_chat_template(
                messages[:i], add_generation_prompt=True, return_dict=False, **settings
            )
            assert prompt == asked
            whole = tokenizer.apply_chat_template(messages[: i + 1], return_dict=False, **settings)
            last = len(whole) - whole[::-1].index(tokenizer.convert_tokens_to_ids(end))
            assert tokenizer.decode(whole[:last]).endswith(tokenizer.decode(prompt[-1:] + answer))


@pytest.mark.parametrize(
    ("name", "family"), [("llama3", "llama3"), ("gemma", "gemma3"), ("phi3", "phi3"), ("zephyr", "tinyllama")]
)
def test_a_built_in_template_writes_what_its_familys_does(hone, ask, tmp_path, name, family):
    (tmp_path / "text.txt").write_text("a b a b")
    hone("init", "-f", "text.txt", "-o", "new.gguf", "--width", 8, "--chat-template", name)
    built_in = tiny_models.read_gguf(tmp_path / "new.gguf")[0]["tokenizer.chat_template"]
    variables = {"bos_token": "<s>", "eos_token": "</s>", "add_generation_prompt": True}
    variables["messages"] = CONVERSATIONS["system"]["messages"][:-1]
    (answer,) = ask([{"template": built_in, "variables": variables}])
    assert answer == {"text": _compile_jinja_template(template_of(family)).render(**variables)}
