"""The man page, the completions and the schema, each read by the program that it is for."""

import json
import os
import pty
import re
import select
import subprocess
from pathlib import Path

import jsonschema
import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"


def output(*command, **keywords):
    result = subprocess.run(command, capture_output=True, text=True, check=True, **keywords)
    assert not result.stderr
    return result.stdout


def options_by_command(hone):
    commands = re.findall(r"^  (\w+)  ", hone("--help").out, re.MULTILINE)
    assert "train" in commands
    names = r"^  (?:-\w+, )*(--[\w-]+)"
    return {name: set(re.findall(names, hone(name, "--help").out, re.MULTILINE)) for name in commands}


def test_the_man_page_has_every_command_and_option(hone, prefix):
    page = output("groff", "-man", "-ww", "-Tascii", "-P-cbou", prefix / "share/man/man1/hone.1")
    words = set(re.findall(r"[\w-]+", page))
    for command, options in options_by_command(hone).items():
        assert f"hone {command}" in page and options <= words


def bash(prefix, words, folder):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _hone hone "${@: -1}" "${@: -2:1}"'
    script += '; echo "${COMPREPLY[@]}"'
    return output("bash", "-c", script, prefix / "share/bash-completion/completions/hone", *words).split()


def fish(prefix, words, folder):
    script = f"source {prefix}/share/fish/vendor_completions.d/hone.fish; complete -C '{' '.join(words)}'"
    lines = output("fish", "--no-config", "-c", script, env=os.environ | {"HOME": str(folder)}).splitlines()
    return [line.split("\t")[0] for line in lines]


def zsh(prefix, words, folder):
    """Presses Tab in a terminal. It finds only a completion that is the single one."""
    ours, theirs = pty.openpty()
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "TERM": "vt100"}
    typed = f"fpath+=({prefix}/share/zsh/site-functions); autoload compinit; compinit -uD\n"
    typed += f'hone() {{ echo "last=${{@[-1]}}" >found; exit; }}\n{" ".join(words)}\t\n'
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(["zsh", "-fi"], cwd=folder, env=env, start_new_session=True, **streams) as shell:
        os.close(theirs)
        os.write(ours, typed.encode())
        try:
            while select.select([ours], [], [], 60)[0] and os.read(ours, 4096):
                pass
        except OSError:  # the shell has closed the terminal
            pass
        shell.kill()
    os.close(ours)
    return [(folder / "found").read_text().strip().removeprefix("last=")]


@pytest.mark.parametrize("shell", [bash, fish, zsh])
@pytest.mark.parametrize(
    ("typed", "expected"),
    [("hone tr", "train"), ("hone train --sched", "--schedule"), ("hone train --schedule li", "linear")],
)
def test_a_shell_completes_commands_options_and_choices(prefix, tmp_path, shell, typed, expected):
    assert shell(prefix, typed.split(), tmp_path) == [expected]


@pytest.mark.parametrize("shell", [bash, fish])
def test_a_shell_offers_each_command_its_own_options(hone, prefix, shell):
    for command, options in options_by_command(hone).items():
        assert set(shell(prefix, ["hone", command, "--"], hone.folder)) - {"--help"} == options


@pytest.fixture(scope="module")
def schema(prefix):
    def no_repeats(pairs):
        assert len(dict(pairs)) == len(pairs)
        return dict(pairs)

    loaded = json.loads((prefix / "share/hone/config.schema.json").read_text(), object_pairs_hook=no_repeats)
    jsonschema.Draft7Validator.check_schema(loaded)
    return jsonschema.Draft7Validator(loaded)


def test_the_manuals_configs_fit_the_schema(schema):
    blocks = [
        block
        for page in DOCS.glob("*.md")
        for block in re.findall(r"```json\n(.*?)```", page.read_text(), re.DOTALL)
    ]
    configs = [json.loads(block) for block in blocks if '"devices"' in block]
    assert len(configs) >= 3
    for config in configs:
        schema.validate(config)


@pytest.mark.parametrize(
    ("config", "valid"),
    [
        ({"memory": "6G", "train": {"steps": 0, "full": True, "lr": None}}, True),
        ({"run": {"lora": ["a", "b"], "lora_scaled": [["c", -1]], "top_p": 1}}, True),
        ({"epocs": 2}, False),
        ({"run": {"epochs": 2}}, False),
        ({"train": {"rank": 0}}, False),
        ({"train": {"rank": 1.5}}, False),
        ({"schedule": "steep"}, False),
        ({"run": {"lora_scaled": ["c", 1]}}, False),
        ({"config": "other.json"}, False),
    ],
)
def test_the_schema_and_the_program_judge_a_config_alike(hone, schema, config, valid):
    (hone.folder / "hone.json").write_text(json.dumps(config))
    assert schema.is_valid(config) == valid
    hone("devices", status=0 if valid else 1)
