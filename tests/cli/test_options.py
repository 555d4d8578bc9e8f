"""Arguments, the config file, and what reaches the terminal. `hone inspect` shows what was understood."""

import json
import os
import pty
import re
from pathlib import Path

import pytest
import tiny_models

CLI = Path(__file__).parents[2] / "cli"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_models.write_model(tmp_path_factory.mktemp("model") / "model.gguf", layers=1)


@pytest.fixture
def rank(hone, model):
    def run(*options):
        return int(re.search(r"rank (\d+)", hone("inspect", "-m", model, *options).out)[1])

    return run


def write(path, config):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(config if isinstance(config, str) else json.dumps(config))
    return path


def on_terminal(hone, *arguments, input="", **env):
    """What a run shows when both of its streams are a terminal."""
    screen, terminal = pty.openpty()
    hone(*arguments, input=input, stdout=terminal, stderr=terminal, env={"TERM": "xterm"} | env)
    os.write(terminal, b"\0")
    shown = b""
    while not shown.endswith(b"\0"):
        shown += os.read(screen, 65536)
    os.close(terminal)
    os.close(screen)
    return shown


class TestArguments:
    def test_every_command_has_help_in_which_no_spelling_stands_twice(self, hone):
        commands = re.findall(r"^  (\w+) ", hone("--help").out, re.MULTILINE)
        assert {"train", "run", "inspect"} <= set(commands)
        for command in commands:
            text = hone(command, "--help").out
            heads = re.findall(r"^  ((?:-\S+, )*--\S+)", text, re.MULTILINE)
            spellings = ", ".join(heads).split(", ")
            assert f"Usage: hone {command}" in text and len(spellings) == len(set(spellings))

    def test_every_option_is_read_by_some_command(self):
        code = "".join(path.read_text() for path in CLI.glob("*.[ch]"))
        fields = re.findall(r"^OPTION\((\w+),", (CLI / "option_table.h").read_text(), re.MULTILINE)
        assert [field for field in fields if not re.search(rf"given(->|\.){field}\b", code)] == ["flash_attn"]

    @pytest.mark.parametrize("words", ["-ub 600", "--ubatch-size 600", "--ubatch_size=600", "-ub 1 -ub=600"])
    def test_spellings_agree_and_the_last_wins(self, hone, model, words):
        assert hone("inspect", "-m", model, "--json", "-b", 600, *words.split()).done["pass_tokens"] == 600

    @pytest.mark.parametrize(
        "words, message",
        [
            ("", "name a command"),
            ("trian", 'did you mean "train"'),
            ("-m x", "a command must come before -m"),
            ("train -m x", "train needs -f DATA"),
            ("train --epoks 1", "did you mean --epochs"),
            ("run --no-display-prompt", "unknown option --no-display-prompt\n"),
            ("init -o x.gguf", "init needs -f DATA or --tokenizer MODEL"),
            ("tokenize -m x", "tokenize needs -p TEXT or -f FILE"),
            ("train --memory 8", "a size such as"),
            ("convert -m x -o -", "cannot go to standard output"),
            ("train --weight 1", "did you mean --weight-decay"),
            ("train --temp 1", "does not take --temp"),
            ("train x.gguf", '"x.gguf" belongs to no option'),
            ("train -m -f x", "-m needs MODEL"),
            ("run --lora-scaled a.gguf", "needs ADAPTER SCALE"),
            ("train --rank 0", "whole number from 1 to 4096"),
            ("train --rank 2.5", "whole number"),
            ("train --lr 0,001", 'not "0,001"'),
            ("train --lr nan", 'not "nan"'),
            ("train --memory 4X", "a size such as"),
            ("train --schedule cos", "cosine|linear|constant"),
            ("check --device cpu:x", "PLUGIN[:INDEX]"),
        ],
    )
    def test_wrong_usage_is_status_2_and_says_what_is_right(self, hone, words, message):
        assert message in hone.fails(*words.split(), status=2)

    def test_data_is_not_awaited_from_a_terminal(self, hone, model):
        keyboard, terminal = pty.openpty()
        assert "pipe the data in" in hone.fails("train", "-m", model, "-f", "-", stdin=terminal, status=2)
        os.close(terminal)
        os.close(keyboard)

    @pytest.mark.parametrize("command", ["train --dry-run", "eval", "inspect"])
    def test_sequences_past_the_models_context_are_pointed_out(self, hone, model, command):
        arguments = [*command.split(), "-m", model, "-f", write(hone.folder / "text", "word " * 120)]
        assert "knows 512 positions" in hone(*arguments, "-c", 1000).err
        assert "positions" not in hone(*arguments, "-c", 512).err

    def test_inspect_forecasts_for_the_adapter_that_training_would_go_on_from(self, hone, model, rank):
        hone("train", "-m", model, "-f", write(hone.folder / "text", "ab"), "--rank", 3, "-o", "three.gguf")
        assert rank("--lora", "three.gguf") == 3

    @pytest.mark.parametrize("size, shown", [("3k", "3.0 kB"), ("0.5MB", "500.0 kB"), ("2 KiB", "2.0 kB")])
    def test_sizes_take_units(self, hone, model, size, shown):
        assert shown in hone.fails("inspect", "-m", model, "--memory", size)


class TestDevices:
    def test_threads_reach_the_cpu_over_the_config(self, hone, model):
        write(hone.folder / "hone.json", {"devices": [{"plugin": "cpu", "threads": 3}]})
        assert "3 threads" in hone("inspect", "-m", model, "--device", "cpu").err
        assert "5 threads" in hone("inspect", "-m", model, "-t", 5).err

    def test_gpu_layers_with_no_gpu_say_so_and_use_the_cpu(self, hone, model):
        notes = hone("inspect", "-m", model, "-ngl", 999).err
        if "device: cpu" not in notes.splitlines()[-1] or notes.count("device:") > 1:
            pytest.skip("this machine has a GPU")
        assert "no GPU" in notes

    def test_a_missing_device_is_an_error_unless_the_options_replace_it(self, hone, model):
        write(hone.folder / "hone.json", {"devices": [{"plugin": "absent"}]})
        assert '"absent"' in hone.fails("inspect", "-m", model)
        assert '"absent"' in hone.fails("inspect", "-m", model, "-ngl", 9)
        assert "device: cpu" in hone("inspect", "-m", model, "-ngl", 0).err
        assert "device: cpu" in hone("inspect", "-m", model, "--device", "cpu:0").err


class TestConfig:
    def test_the_nearest_source_wins(self, hone, rank):
        assert rank() == 16
        write(hone.folder / ".config/hone/hone.json", {"rank": 1})
        assert rank() == 1
        write(hone.folder / "hone.json", {"rank": 9, "inspect": {"rank": 2}, "train": {"rank": 8}})
        assert rank() == 2
        write(hone.folder / "other.json", '\ufeff{\r\n"rank": 3, "epochs": 2, "lr": null}')
        assert rank("--config", "other.json") == 3
        assert rank("--config", "other.json", "--rank", 4) == 4

    def test_lists_flags_and_required_options_come_from_it(self, hone, model):
        files = [write(hone.folder / name, "some text").name for name in "abc"]
        write(hone.folder / "hone.json", {"model": str(model), "json": True, "inspect": {"file": files[:2]}})
        assert [line["file"] for line in hone("inspect").events("sequence")] == ["a", "b"]
        assert [line["file"] for line in hone("inspect", "-f", "c").events("sequence")] == ["c"]
        assert hone("inspect", "--json", "off").out.startswith("model")

    @pytest.mark.parametrize(
        "config, message",
        [
            ('{\n"rank": 1,,}', "hone.json:2: invalid JSON"),
            ("[]", "a JSON object"),
            ('{"rank": 1, "rank": 2}', '"rank" is there twice'),
            ({"config": "other.json"}, "cannot name another"),
            ({"ctx_sise": 1}, 'did you mean "ctx_size"'),
            ({"device_": []}, 'did you mean "device'),
            ({"plugin_dir": []}, 'did you mean "plugin_dirs"'),
            ({"trian": {}}, 'did you mean "train"'),
            ({"train": {"epoch": 1}}, 'in "train": unknown key "epoch"; did you mean "epochs"'),
            ({"train": {"temp": 1}}, 'does not take "temp"'),
            ({"train": 1}, "takes an object"),
            ({"rank": 0}, "from 1 to 4096"),
            ({"rank": [1]}, "a single value"),
            ({"model": 1}, "takes a string"),
            ({"lora_scaled": ["a", 1]}, "takes pairs"),
            ({"devices": {}}, "takes a list"),
        ],
    )
    def test_a_bad_config_is_status_1_and_is_named(self, hone, model, config, message):
        write(hone.folder / "hone.json", config)
        said = hone.fails("inspect", "-m", model)
        assert message in said and "hone.json" in said

    def test_an_option_replaces_its_rival_in_the_config(self, hone, model):
        write(hone.folder / "hone.json", {"train": {"steps": 3, "file": write(hone.folder / "a", "ab").name}})
        assert len(hone("train", "-m", model, "--json").events("step")) == 3
        assert len(hone("train", "-m", model, "--json", "--epochs", 2).events("step")) == 2

    def test_a_named_config_must_exist(self, hone):
        assert "cannot read none.json" in hone.fails("devices", "--config", "none.json")

    def test_plugin_dirs_come_only_from_a_named_config_and_lie_beside_it(self, hone):
        for folder in (hone.folder, hone.folder / "sub"):
            write(folder / "hone.json", {"plugin_dirs": ["mine"]})
            write(folder / "mine" / f"{'inner' if folder.name == 'sub' else 'outer'}.so", "no plugin")
        implicit = hone("devices")
        assert "outer.so" not in implicit.out + implicit.err and "ignoring plugin_dirs" in implicit.err
        assert "outer.so" in hone("devices", "--config", "hone.json").out
        named = hone("devices", "--config", "sub/hone.json").out
        assert "inner.so" in named and "outer.so" not in named


class TestOutput:
    def test_colour_is_for_terminals_unless_it_is_refused_or_asked_for(self, hone, model):
        arguments = ["inspect", "-m", model, "-f", write(hone.folder / "text", "some text")]
        green = b"\x1b[0;32m"
        assert green in on_terminal(hone, *arguments)
        assert green not in on_terminal(hone, *arguments, NO_COLOR="1")
        assert green not in on_terminal(hone, *arguments, "--color", "off")
        assert green in hone(*arguments, "--color").stdout
        piped = hone(*arguments)
        assert not re.search(b"[\x1b\r]", piped.stdout + piped.stderr)

    def test_a_pipe_shows_its_progress_on_a_terminal(self, hone, model):
        assert b"tokenizing: " in on_terminal(hone, "inspect", "-m", model, "-f", "-", input="some text")

    def test_controls_in_a_message_are_escaped(self, hone):
        assert "a\\x1b]0;b\\x07\\xff" in hone.fails("inspect", "-m", b"a\x1b]0;b\x07\xff")

    def test_json_is_valid_whatever_a_name_holds(self, hone, model):
        name = b'a"\\\n\xff\x1b'
        write(hone.folder / os.fsdecode(name), "some text")
        (sequence,) = hone("inspect", "-m", model, "-f", name, "--json").events("sequence")
        assert sequence["file"] == 'a"\\\n\ufffd\x1b'

    @pytest.mark.parametrize("options", [[], ["--json"]])
    def test_a_failed_write_is_a_failure(self, hone, model, options):
        with open(os.devnull) as unwritable:
            said = hone.fails("inspect", "-m", model, *options, stdout=unwritable)
        assert "cannot write to standard output" in said

    def test_a_reader_that_has_seen_enough_gets_no_message(self, hone, model):
        reading, writing = os.pipe()
        os.close(reading)
        assert "error" not in hone.fails("inspect", "-m", model, stdout=writing)
        os.close(writing)
