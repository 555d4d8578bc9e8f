"""hone run and hone chat, on random models and on models that recite a script."""

import os
import pty
import select
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from tiny_models import IM_END, IM_START, VOCABULARY, write_adapter, write_model

EXACT = ["--temp", "0", "--precision", "f32", "-t", "1", "--json"]
NO_TEMPLATE = {"tokenizer.chat_template": None}


def write_reciter(path, script, keys=None):
    """A model that follows each token of the script with the next, and any other token with the first."""
    following = np.full(VOCABULARY, script[0])
    following[list(script[:-1])] = list(script[1:])
    identity = np.eye(VOCABULARY, dtype=np.float32)
    tensors = {
        "token_embd.weight": identity,
        "output.weight": 10 * identity[following].T.copy(),
        "blk.0.attn_output.weight": np.zeros((VOCABULARY, 64), np.float32),
        "blk.0.ffn_down.weight": np.zeros((VOCABULARY, 96), np.float32),
    }
    return write_model(path, layers=1, width=VOCABULARY, tensors=tensors, keys=keys)


@pytest.fixture
def reciter(tmp_path):
    return lambda *script, keys=None: write_reciter(tmp_path / "reciter.gguf", script, keys)


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "model.gguf")


def write_speller(path, layers):
    """A random model that writes nothing but the letters A to Z, which are one token each however they fall."""
    head = np.zeros((VOCABULARY, 64), np.float32)
    head[ord("A") : ord("Z") + 1] = np.random.default_rng(1).standard_normal((26, 64))
    return write_model(path, layers=layers, tensors={"output.weight": head})


def rendered(turns, system=None):
    """ChatML for user and assistant turns in alternation, and the cue for the next answer."""
    messages = [("system", system)] * bool(system) + list(zip(["user", "assistant"] * len(turns), turns))
    text = "".join(f"<|im_start|>{role}\n{content}<|im_end|>\n" for role, content in messages)
    return text + "<|im_start|>assistant\n"


def complete(hone, model, text, count, *options):
    return hone("run", "-m", model, "--raw", "-p", text, "-n", count, *EXACT, *options).done


def test_run_prints_the_answer_alone(hone, reciter):
    assert hone("run", "-m", reciter(*b"Yes.", IM_START, IM_END), "-p", "Well?").out == "Yes.\n"


def test_a_prompt_is_a_users_turn_unless_raw(hone, model):
    turn = hone("run", "-m", model, "-p", "Hi", "--system", "Be brief", "-n", 8, *EXACT).done
    assert turn["ids"] == complete(hone, model, rendered(["Hi"], "Be brief"), 8)["ids"]
    assert complete(hone, model, "Hi<|im_end|>", 1)["prompt_tokens"] == 3


def test_a_marker_in_a_users_turn_stays_text(hone, model):
    counts = [
        hone("run", "-m", model, "-p", p, "-n", 1, *EXACT).done["prompt_tokens"] for p in ("", "<|im_end|>")
    ]
    assert counts[1] - counts[0] == len("<|im_end|>")


def test_a_prompt_file_is_read_as_an_editor_means_it(hone, model, tmp_path):
    (tmp_path / "prompt.txt").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    expected = complete(hone, model, "one\ntwo", 6)["ids"]
    assert hone("run", "-m", model, "--raw", "-f", "prompt.txt", "-n", 6, *EXACT).done["ids"] == expected
    assert hone("run", "-m", model, "--raw", "-n", 6, *EXACT, input="one\ntwo\n").done["ids"] == expected


def test_characters_split_across_tokens_come_out_whole(hone, reciter):
    model = reciter(*"é字".encode(), 0xF0, ord("!"), IM_END)
    assert hone("run", "-m", model, "-p", "?").out == "é字\ufffd!\n"
    assert hone("run", "-m", model, "-p", "?", "-n", 3).out == "é\ufffd\n"


def test_a_stop_string_ends_the_answer_and_is_no_part_of_it(hone, reciter):
    done = hone("run", "-m", reciter(*b"abcdefg"), "-p", "?", "-r", "cx", "-r", "def", "--json").done
    assert (done["text"], done["end"], done["ids"]) == ("abc", "stop", list(b"abcdef"))


def test_a_seed_repeats_an_answer(hone, model):
    def answer(*seed):
        return hone("run", "-m", model, "-p", "Hi", "-n", 12, "--json", *seed).done

    first = answer()
    assert answer("-s", first["seed"])["ids"] == first["ids"] != answer("-s", first["seed"] + 1)["ids"]


@pytest.mark.parametrize("extend", [[], ["-gan", "3", "-gaw", "8"]])
def test_the_answer_does_not_depend_on_how_the_prompt_was_batched(hone, model, extend):
    text = "The quick brown fox jumps over a lazy dog. " * 2
    answers = [complete(hone, model, text, 8, "-ub", size, *extend)["ids"] for size in (1, 7, 512)]
    assert answers[0] == answers[1] == answers[2]


@pytest.mark.parametrize("cache", ["f16", "bf16", "q8_0"])
def test_a_smaller_cache_gives_the_same_first_tokens(hone, tmp_path, cache):
    model = write_speller(tmp_path / "model.gguf", 2)
    assert (
        complete(hone, model, "Some text", 3, "-ctk", cache)["ids"]
        == complete(hone, model, "Some text", 3)["ids"]
    )


def test_adapters_add_up_by_their_scales(hone, model, tmp_path):
    adapter = write_adapter(tmp_path / "adapter.gguf", model, alpha=32)

    def answer(*adapters):
        return complete(hone, model, "Some text", 8, *adapters)["ids"]

    assert answer("--lora", adapter, "--lora-scaled", adapter, -1) == answer() != answer("--lora", adapter)
    assert answer("--lora", adapter, "--lora", adapter) == answer("--lora-scaled", adapter, 2)


def test_an_adapter_brings_the_template_it_was_trained_with(hone, tmp_path):
    model = write_model(tmp_path / "model.gguf", keys=NO_TEMPLATE)
    template = (
        "{% for m in messages %}[{{ m.content }}]{% if m.role != 'user' %}<|im_end|>{% endif %}{% endfor %}"
    )
    adapter = write_adapter(tmp_path / "adapter.gguf", model, keys={"tokenizer.chat_template": template})
    assert (
        hone("run", "-m", model, "--lora", adapter, "-p", "abc", "-n", 1, *EXACT).done["prompt_tokens"] == 5
    )


def test_compare_answers_each_turn_without_the_adapter_and_with_it(hone, model, tmp_path):
    lora = ["--lora", write_adapter(tmp_path / "adapter.gguf", model, alpha=32)]

    def answers(*options):
        return hone("chat", "-m", model, "-n", 6, *EXACT, *options, input="one\ntwo\n").events("answer")

    both = answers("--compare", *lora)
    assert [answer["model"] for answer in both] == ["base", "tuned"] * 2
    assert [answer["ids"] for answer in both[0::2]] == [answer["ids"] for answer in answers()]
    assert [answer["ids"] for answer in both[1::2]] == [answer["ids"] for answer in answers(*lora)]


def test_a_chat_reuses_its_cache_and_answers_as_if_it_had_not(hone, tmp_path):
    model = write_speller(tmp_path / "model.gguf", 2)
    first, second = hone("chat", "-m", model, "-n", 6, *EXACT, input="\ufeffone\r\n\ntwo").events("answer")
    assert second["reused_tokens"] == first["prompt_tokens"] + 5
    assert second["ids"] == complete(hone, model, rendered(["one", first["text"], "two"]), 6)["ids"]


@pytest.mark.parametrize("extend", [[], ["-gan", "2", "-gaw", "16"]])
def test_a_full_context_drops_the_oldest_turns_and_keeps_the_system_prompt(hone, tmp_path, extend):
    # With one layer a token's keys depend on it alone, so moved rows must equal ones computed afresh.
    model = write_speller(tmp_path / "model.gguf", 1)
    questions = [f"{number * 7919} apples" for number in range(9)]
    options = ["-c", 160, "-n", 5, "--system", "Be brief", *EXACT, *extend]
    answers = hone("chat", "-m", model, *options, input="\n".join(questions)).events("answer")
    turns, checked = [], 0
    for question, answer in zip(questions, answers, strict=True):
        turns.append(question)
        if answer["dropped_tokens"] and answer["prompt_tokens"] < 150:
            prompts = [rendered(turns[first:], "Be brief") for first in range(0, len(turns), 2)]
            fresh = [complete(hone, model, prompt, 5, *extend) for prompt in prompts]
            (same,) = [done for done in fresh if done["prompt_tokens"] == answer["prompt_tokens"]]
            assert same["ids"] == answer["ids"]
            assert answer["prompt_tokens"] - answer["reused_tokens"] < 40
            checked += 1
        turns.append(answer["text"])
    assert checked


def test_an_answer_goes_on_past_the_context(hone, reciter):
    model = reciter(*b"abcdefga")
    for options in (["--raw"], [], ["-gan", "2", "-gaw", "8"]):
        done = hone("run", "-m", model, "-p", "?", "-c", 32, "-n", 210, *EXACT, *options).done
        assert done["text"] == "abcdefg" * 30 and done["dropped_tokens"] > 170


def test_an_input_that_cannot_fit_costs_only_itself(hone, model):
    def chat(text, *options):
        return hone("chat", "-m", model, "-c", 128, "-n", 4, *EXACT, *options, input=text)

    for options in ([], ["-r", "User:", "-p", "User:"]):
        result = chat(f"one\n{'x' * 500}\ntwo\n", *options)
        assert "raise -c" in result.err
        assert [line["ids"] for line in result.lines] == [
            line["ids"] for line in chat("one\ntwo\n", *options).lines
        ]
    assert "raise -c" in hone.fails("run", "-m", model, "-c", 128, "-p", "x" * 500)


def test_the_default_context_grows_for_a_long_prompt(hone, tmp_path):
    model = write_model(tmp_path / "model.gguf", layers=1, heads=1, context=1 << 20)
    result = hone("run", "-m", model, "--raw", "-p", "x" * 9000, "-n", 2, *EXACT)
    assert (result.done["prompt_tokens"], result.done["dropped_tokens"]) == (9000, 0)


def test_a_transcript_hands_over_at_the_cue(hone, reciter):
    options = ["-r", "Q:", "-p", "Talk.\nQ:", "-t", 1]
    expected = "Talk.\nQ:one\nYes Q:two\nYes Q:\n"
    model = reciter(*b"Yes Q:")
    assert hone("chat", "-m", model, *options, input="one\ntwo\n").out == expected
    assert hone("run", "-m", model, "-i", *options, input="one\ntwo\n").out == expected
    assert hone("run", "-m", model, "-i", "-r", "Q:", "-p", "A ").out == "A Q:\n"
    assert hone("run", "-m", model, "-if", "-r", "Q:", "-p", "A ").out == "A \n"
    assert (
        hone("chat", "-m", reciter(*b"No", IM_END), *options, input="one\n").out == "Talk.\nQ:one\nNo\nQ:\n"
    )


def resident_bytes(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="there is no /proc")
@pytest.mark.parametrize("mode", [[], ["-i", "-r", "User:", "-p", "A talk.\nUser:"]])
def test_a_chat_runs_to_many_times_its_context_in_constant_memory(hone, model, mode):
    options = [
        "-c",
        128,
        "-b",
        32,
        "-n",
        8,
        "--repeat_penalty",
        1.1,
        "-gan",
        2,
        "-gaw",
        32,
        "-t",
        1,
        "--json",
    ]
    sanitizer = {"ASAN_OPTIONS": hone.env["ASAN_OPTIONS"] + ":quarantine_size_mb=0"}
    with hone.start("chat", "-m", model, *options, *mode, bufsize=0, env=sanitizer) as process:
        sizes = []
        for turn in range(300):
            process.stdin.write(f"This is turn number {turn % 10} of the talk\n".encode())
            assert b'"answer"' in process.stdout.readline()
            sizes.append(resident_bytes(process))
        process.stdin.close()
        assert process.wait() == 0
    assert sizes[-1] - sizes[100] < 1 << 20


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["run"], 2, "-p TEXT"),
        (["run", "-p", "a", "-f", "b"], 2, "not both"),
        (["run", "-f", "missing.txt"], 1, "missing.txt"),
        (["run", "-p", "a", "-r", ""], 1, "empty"),
        (["run", "-p", "a", "-gan", "2", "-gaw", "512"], 1, "-gaw"),
        (["run", "-p", "a", "--system", "b"], 2, "--system needs a chat template"),
        (["run", "-p", "a", "-c", "1000000", "--memory", "10M"], 1, "lower -c"),
        (["chat"], 1, "--chat-template"),
        (["chat", "--compare"], 2, "--lora"),
    ],
)
def test_a_mistake_gets_its_cure(hone, tmp_path, arguments, status, words):
    model = write_model(tmp_path / "model.gguf", keys=NO_TEMPLATE)
    assert words in hone.fails(*arguments, "-m", model, status=status)


def test_an_endless_answer_ends_when_its_reader_does(hone, reciter):
    with hone.start("run", "-m", reciter(*b"aba"), "-p", "?", "-t", 1) as process:
        assert process.stdout.read(4) == b"abab"
        process.stdout.close()
        assert process.wait(30) != 0


class Screen:
    """A chat on a pseudo-terminal."""

    def __init__(self, hone, *arguments, **env):
        self.master, slave = pty.openpty()
        streams = {"stdin": slave, "stdout": slave, "stderr": slave}
        self.process = hone.start("chat", "-t", 1, *arguments, env={"TERM": "xterm"} | env, **streams)
        os.close(slave)
        self.seen, self.read = b"", 0

    def expect(self, text):
        deadline = time.monotonic() + 30
        while text not in self.seen[self.read :]:
            assert select.select([self.master], [], [], max(0, deadline - time.monotonic()))[0], self.seen
            self.seen += os.read(self.master, 4096)
        self.read = self.seen.index(text, self.read) + len(text)

    def type(self, text):
        os.write(self.master, text)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)


@pytest.mark.parametrize("plain", ["", "1"])
def test_a_models_escape_codes_never_reach_a_terminal(hone, reciter, plain):
    with Screen(hone, "-m", reciter(*b"\x1b]0;x\x07!", IM_END), NO_COLOR=plain) as screen:
        screen.expect(b"> ")
        screen.type(b"hello\n")
        screen.expect(rb"\x1b]0;x\x07!")
        assert b"\x1b]" not in screen.seen
        assert (b"\x1b[0;32m" in screen.seen) != bool(plain)


def test_ctrl_c_stops_an_answer_and_not_the_chat(hone, reciter):
    with Screen(hone, "-m", reciter(*b"aba")) as screen:
        for _ in range(2):
            screen.expect(b"> ")
            screen.type(b"go\n")
            screen.expect(b"abab")
            screen.process.send_signal(signal.SIGINT)
        screen.expect(b"> ")
        screen.type(b"go\n")
        screen.expect(b"abab")
        screen.process.terminate()
        screen.expect(b"interrupted")
