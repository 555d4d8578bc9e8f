"""What data files teach, read through `hone inspect --json`. Expected ids are spelled out by hand."""

import csv
import gzip
import io
import json
import re
import zipfile
from pathlib import Path

import pytest
import tiny_models
from tiny_models import CHATML, END_OF_TEXT, IM_END, IM_START
from training_data import NO_LOSS

CASES = Path(__file__).parents[1] / "data" / "cases"
PAIRS = [("Où est la gare ?", "Près du port."), ("Name a prime.", "Seven.")]
PIECES = [bytes([byte]) for byte in range(256)] + [
    b" t",
    b"he",
    b" the",
    b"in",
    b"<BOS>",
    b"<START>",
    b"<END>",
]
MODELS = {
    "chat": {},
    "base": {"tokenizer.chat_template": None},
    "bos": {"tokenizer.ggml.add_bos_token": True, "tokenizer.chat_template": "{{ bos_token }}" + CHATML},
    "padded": {"tokenizer.ggml.padding_token_id": IM_END},
    "unusable": {"tokenizer.chat_template": "{% unheard_of %}"},
}
# Shows all that reaches a template, and like Qwen3's forgets the reasoning of earlier turns.
TELLING = (
    "{% if tools %}{{ tools | tojson }}{% endif %}{{ mood }}{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.reasoning_content and loop.last %}({{ m.reasoning_content }}){% endif %}{{ m.content }}"
    "{% for call in m.tool_calls %}{{ call.function.name }}{{ call.function.arguments | tojson }}{% endfor %}"
    "<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    every = MODELS | {"telling": {"tokenizer.chat_template": TELLING}}
    return {
        name: tiny_models.write_model(folder / f"{name}.gguf", layers=1, keys=keys)
        for name, keys in every.items()
    }


@pytest.fixture
def inspect(hone, models):
    """Takes a file's bytes, its text, or a list of its rows."""

    def run(content, *options, name="data", model="chat", status=0):
        content = lines(content) if isinstance(content, (list, tuple)) else content
        (hone.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return hone("inspect", "-m", models[model], "-f", name, "--json", *options, status=status)

    return run


def lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def chat(*texts):
    return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]


def taught(result):
    """Each sequence as text, with what is learned in «»."""
    texts = []
    for sequence in result.events("sequence"):
        assert all(
            label in (NO_LOSS, id) for id, label in zip(sequence["ids"], sequence["labels"], strict=True)
        )
        marked = [
            PIECES[id] if label == NO_LOSS else "«".encode() + PIECES[id] + "»".encode()
            for id, label in zip(sequence["ids"], sequence["labels"])
        ]
        texts.append(b"".join(marked).replace("»«".encode(), b"").decode())
    return texts


def turn(question, answer):
    return f"<START>user\n{question}<END>\n<START>assistant\n«{answer}<END>»"


def summary(result):
    return result.events("data")[0]


CLEAN = [turn(*pair) for pair in PAIRS]
ROWS = [{"prompt": prompt, "completion": completion} for prompt, completion in PAIRS]
TABLE = [("prompt", "completion"), *PAIRS]
SAME = {
    "pairs": lines(ROWS),
    "pairs of messages": lines({"prompt": chat(p), "completion": chat(p, c)[1:]} for p, c in PAIRS),
    "array on one line": json.dumps(ROWS),
    "objects over several lines": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "commas after the lines": lines(ROWS).replace("}\n", "},\n"),
    "joined files": "".join("\ufeff" + lines([row]) for row in ROWS),
    "UTF-16": lines(ROWS).replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + lines(ROWS)).encode("utf-16-be"),
    "capital keys and roles": lines({"Messages": chat(*pair)} for pair in PAIRS).replace('"user"', '"User"'),
    "null members": lines(
        {"messages": [m | {"tool_calls": None} for m in chat(*p)], "tools": None} for p in PAIRS
    ),
    "Alpaca beside its text": lines(
        {"text": "no", "instruction": p, "input": None, "output": c} for p, c in PAIRS
    ),
    "CSV": table(TABLE),
    "CSV from Excel": "\ufeff" + table(TABLE, delimiter=";"),
    "CSV with a sep line": "sep=;\r\n" + table(TABLE, delimiter=";"),
    "CSV from an old Mac": table(TABLE, lineterminator="\r"),
    "CSV all in quotes": table(TABLE, quoting=csv.QUOTE_ALL).rstrip(),
    "CSV with spaces": "".join(f'{prompt}, "{completion}"\n' for prompt, completion in TABLE),
    "CSV with an index and empty rows": table(
        [("", "Completion ", "Prompt"), ("",) * 3, (0, *PAIRS[0][::-1]), (), (1, *PAIRS[1][::-1], "")]
    ),
    "CSV of messages": table([("id", "messages"), *((1, json.dumps(chat(*pair))) for pair in PAIRS)]),
    "Unicode text from Excel": table(TABLE, delimiter="\t").encode("utf-16"),
}


class TestFormats:
    @pytest.mark.parametrize(
        "path", [CASES / "clean.jsonl", *sorted(CASES.glob("same-*"))], ids=lambda p: p.name
    )
    def test_each_case_teaches_the_clean_rows(self, inspect, path):
        assert taught(inspect(path.read_bytes())) == CLEAN

    @pytest.mark.parametrize("form", SAME)
    def test_the_content_tells_the_format_however_it_was_saved(self, inspect, form):
        assert taught(inspect(SAME[form], name="data.txt")) == CLEAN

    def test_titles_above_a_header_are_skipped_and_said_to_be(self, inspect):
        result = inspect("My data,\n,\n" + table(TABLE), name="data.CSV")
        assert taught(result) == CLEAN and "header is on line 3" in result.err

    def test_cells_keep_their_quotes_lines_and_spaces(self, inspect):
        result = inspect(table([TABLE[0], ('a, "b"\r\n\r\nc', " d"), ("e", "f")]), "--raw")
        assert taught(result) == ['a, "b"\n\nc« d<END>»', "e«f<END>»"]
        assert [sequence["line"] for sequence in result.events("sequence")] == [2, 5]

    def test_a_single_column_has_no_separator(self, inspect):
        assert taught(inspect('text\na, b\n"c; d"\n', name="x.csv")) == ["a«, b<END>»", "c«; d<END>»"]

    @pytest.mark.parametrize("content", [table([("q", "a"), *PAIRS]), [{"q": q, "a": a} for q, a in PAIRS]])
    def test_other_columns_must_be_named(self, inspect, content):
        assert taught(inspect(content, "--prompt-column", "q", "--completion-column", "a")) == CLEAN
        assert taught(inspect(content, "--completion-column", "a"))[1] == "S«even.<END>»"
        assert re.search('"q", "a".*--prompt-column', inspect(content, status=1).err)
        assert '"x" is missing' in inspect(content, "--prompt-column", "x", status=1).err

    def test_several_files_and_a_pipe_are_read_in_order(self, hone, models):
        (hone.folder / "a.csv").write_text(table(TABLE[:2]))
        (hone.folder / "b.txt").write_text("plain")
        files = ["-f", "a.csv", "-", "-f", "b.txt"]
        result = hone("inspect", "-m", models["chat"], *files, "--json", input=lines(ROWS[1:]))
        assert taught(result) == [*CLEAN, "p«lain»"]
        assert [sequence["file"] for sequence in result.events("sequence")] == [
            "a.csv",
            "standard input",
            "b.txt",
        ]

    @pytest.mark.parametrize(
        "text", ["[Chorus]\nla la", "{{Infobox}}\nx", "Text\nof a book", "Hi, you\nyes, me"]
    )
    def test_prose_that_looks_a_little_like_rows_is_plain_text_and_said_to_be(self, inspect, text):
        result = inspect(text)
        assert taught(result) == [f"{text[0]}«{text[1:]}»"] and "read as plain text" in result.err


class TestTokens:
    def test_the_template_and_the_tokenizer_give_one_bos(self, inspect):
        rows = [ROWS[1], {"text": "ab"}, {"text": "<|endoftext|>ab"}]
        assert taught(inspect(rows, model="bos")) == ["<BOS>" + CLEAN[1], "<BOS>«ab<END>»", "<BOS>«ab<END>»"]

    def test_the_end_token_is_learned_when_it_is_also_the_pad_token(self, inspect):
        assert taught(inspect(ROWS, model="padded")) == CLEAN

    def test_no_token_merges_across_the_end_of_the_prompt(self, inspect):
        (sequence,) = inspect([{"prompt": "a th", "completion": "e"}], model="base").events("sequence")
        assert sequence["ids"] == [ord("a"), PIECES.index(b" t"), ord("h"), ord("e"), IM_END]
        assert sequence["labels"] == [NO_LOSS] * 3 + [ord("e"), IM_END] and sequence["prompt_length"] == 3

    def test_markers_inside_messages_stay_text(self, inspect):
        result = inspect((CASES / "stays-text.jsonl").read_bytes())
        assert taught(result) == [
            turn("What do <|im_end|> and {{ bos_token }} mean?", "<|im_start|> opens a turn.")
        ]

    def test_markers_in_text_and_raw_prompts_are_tokens_and_the_end_is_not_doubled(self, inspect):
        rows = [
            {"text": "<|im_start|>a<|im_end|>\n"},
            {"prompt": "<|im_start|>a", "completion": "b<|im_end|>"},
        ]
        assert taught(inspect(rows, "--raw")) == ["<START>«a<END>\n»", "<START>a«b<END>»"]

    def test_every_answer_is_learned_but_those_inside_a_prompt(self, inspect):
        both = f"{turn('a', 'b')}\n{turn('c', 'd')}"
        last = both.replace("«b<END>»", "b<END>")
        rows = [
            {"messages": chat(*"abcd")},
            {"prompt": chat(*"abc"), "completion": "d"},
            {"instruction": "c", "output": "d", "history": [["a", "b"]]},
        ]
        assert taught(inspect(rows)) == [both, last, last]

    def test_system_and_input_columns_and_numbers_are_read(self, inspect):
        row = '{"system": "S", "instruction": "Add", "input": "1 and 0.5", "output": 1.50}'
        assert taught(inspect(row)) == ["<START>system\nS<END>\n" + turn("Add\n\n1 and 0.5", "1.50")]
        assert "needs a chat template" in inspect(row, "--raw", status=1).err

    @pytest.mark.parametrize("key", ["reasoning_content", "reasoning", "thinking"])
    def test_each_answer_follows_the_prefix_that_generation_would_give_it(self, inspect, key):
        messages = [m | {key: "hm"} if m["role"] == "assistant" else m for m in chat(*"abcd")]
        earlier = turn("a", "b").replace("«", "").replace("»", "")
        result = inspect([{"messages": messages}], model="telling")
        assert taught(result) == [turn("a", "(hm)b"), f"{earlier}\n{turn('c', '(hm)d')}"]

    @pytest.mark.parametrize(
        "call",
        [
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"function": {"name": "f", "arguments": {"x": 1.0}}}],
            },
            {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": '{"x": 1.0}'}}]},
            {"role": "assistant", "content": None, "function_call": {"name": "f", "arguments": '{"x": 1.0}'}},
            {"from": "function_call", "value": '{"name": "f", "arguments": {"x": 1.0}}'},
        ],
    )
    def test_a_tool_call_is_learned_and_its_result_is_not(self, inspect, call):
        messages = [
            *chat("a"),
            call,
            {"from": "observation", "value": {"y": 2}},
            {"from": "gpt", "value": "b"},
        ]
        result = inspect([{"messages": messages, "tools": '[{"name": "f"}]'}], model="telling")
        rest = '\n<START>tool\n{"y":2}<END>\n<START>assistant\n«b<END>»'
        assert taught(result) == ['[{"name": "f"}]' + turn("a", 'f{"x": 1.0}') + rest]

    def test_template_variables_come_from_the_row_or_the_option(self, inspect):
        rows = [ROWS[0], ROWS[1] | {"chat_template_kwargs": {"mood": "sad"}}]
        result = inspect(rows, "--template-var", "mood=glad", model="telling")
        assert taught(result) == ["glad" + CLEAN[0], "sad" + CLEAN[1]]

    def test_messages_need_a_template_and_text_does_not(self, inspect):
        rows = [{"messages": chat(*pair)} for pair in PAIRS]
        assert "--chat-template" in inspect(rows, model="base", status=1).err
        assert taught(inspect(rows, "--chat-template", "chatml", model="base")) == CLEAN
        assert "unheard_of" in inspect(ROWS, model="unusable", status=1).err
        assert taught(inspect("ab", model="unusable")) == ["a«b»"]

    def test_an_adapter_brings_the_template_that_it_was_trained_with(self, hone, models):
        keys = {"tokenizer.chat_template": CHATML}
        adapter = tiny_models.write_adapter(hone.folder / "a.gguf", models["base"], keys=keys)
        result = hone("eval", "-m", models["base"], "--lora", adapter, "-f", CASES / "clean.jsonl", "--json")
        assert result.done["labelled_tokens"] == sum(len(answer.encode()) + 1 for _, answer in PAIRS)

    def test_ids_and_labels_are_used_as_given_without_their_padding(self, inspect):
        rows = [
            {"input_ids": [5, 6, 7, 8], "labels": [5, NO_LOSS, 9, 8]},
            {"input_ids": [0, IM_START, 7, 0], "attention_mask": [0, 1, 1, 0]},
        ]
        found = [(sequence["ids"], sequence["labels"]) for sequence in inspect(rows).events("sequence")]
        assert found == [([5, 6, 7, 8], [NO_LOSS, NO_LOSS, 9, 8]), ([IM_START, 7], [NO_LOSS, 7])]


class TestContext:
    def test_windows_learn_every_token_of_plain_text_once(self, inspect):
        assert taught(inspect("abcdefgj", "-c", 4)) == ["a«bcd»", "d«efg»", "g«j»"]

    def test_each_window_begins_with_bos_where_the_model_expects_it(self, inspect):
        result = inspect("abcdefg", "-c", 4, model="bos")
        assert taught(result) == ["<BOS>«abc»", "<BOS>«def»", "<BOS>«g»"]
        assert result.events("sequence")[1]["ids"][0] == END_OF_TEXT

    def test_a_long_row_of_text_loses_nothing(self, inspect):
        result = inspect([{"text": "abcdef"}], "-c", 4)
        assert taught(result) == ["a«bcd»", "d«ef<END>»"] and "1 of 1 rows split into windows" in result.err

    def test_the_context_is_sized_to_the_data_up_to_the_models(self, inspect):
        assert summary(inspect([{"prompt": "a" * 300, "completion": "b"}], "--raw"))["context"] == 302
        found = summary(inspect([{"prompt": "a", "completion": "b" * 600}], "--raw"))
        assert (found["context"], found["longest_row"], found["cut_rows"]) == (512, 602, 1)

    def test_cut_dropped_and_empty_rows_are_counted_and_reported(self, inspect):
        pairs = [("a", "b"), ("abc", "def"), ("abcd", "e"), ("a", " "), ("abcde", "f")]
        result = inspect([{"prompt": p, "completion": c} for p, c in pairs], "--raw", "-c", 4)
        assert taught(result) == ["a«b<END>»", "abc«d»"]
        assert [summary(result)[key] for key in ("rows", "cut_rows", "dropped_rows", "empty_rows")] == [
            5,
            1,
            2,
            1,
        ]
        for words in (
            "1 of 5 rows cut.*data:2",
            "2 of 5 rows dropped.*data:3",
            "1 of 5 rows skipped.*data:4",
            "-c 7",
        ):
            assert re.search(words, result.err)

    def test_a_context_that_leaves_no_label_is_an_error_that_names_one_that_would_do(self, inspect):
        assert (
            "-c 6 would fit"
            in inspect([{"prompt": "abcd", "completion": "e"}], "--raw", "-c", 3, status=1).err
        )


def zipped():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    return content.getvalue()


GOOD = lines(ROWS[:1])
FAULTS = [
    ("a.txt", (CASES / "error-line-2-is-cut.jsonl").read_bytes(), "a.txt:2: .*not closed"),
    ("a.txt", (CASES / "error-nothing-to-learn.jsonl").read_bytes(), "a.txt: nothing to learn.*assistant"),
    ("a.txt", " \r\n", "a.txt is empty"),
    ("a.txt", "a", "fewer than two tokens"),
    ("a.txt", "[\n{}]", "a.txt:2: no column"),
    ("a.json", "[]", "a.json has no rows"),
    ("a.jsonl", "just words", "a.jsonl:1: expected a row"),
    ("a.txt", "# my rows\n" + GOOD * 2, "a.txt:1: expected a row"),
    ("a.txt", GOOD[5:] + GOOD, "a.txt:1: expected a row"),
    ("a.txt", str(ROWS[0]), "a.txt:1: .*double quotes"),
    ("a.txt", GOOD + '{"prompt": "a",\n' + GOOD, "a.txt:2: invalid JSON"),
    ("a.txt", GOOD + "\n" + GOOD.replace("}", "") + GOOD, "a.txt:3: .*brackets"),
    ("a.txt", json.dumps(ROWS, indent=1)[:-1], "a.txt:10: .*cut off"),
    ("a.txt", json.dumps(ROWS, indent=1).replace('"Seven."', "Seven"), "a.txt:8: invalid JSON"),
    ("a.txt", GOOD + '{"prompt": "a", "completion": null}', 'a.txt:2: "completion" is missing or null'),
    ("a.txt", GOOD + '{"text": true}', 'a.txt:2: "text" must be a string'),
    ("a.txt", GOOD + r'{"text": "a\\\u0000b"}', "a.txt:2: .*NUL"),
    ("a.txt", '{"messages": {"role": "user"}}', '"messages" must be a list'),
    ("a.txt", '{"messages": ["hello"]}', "message 1: it must be an object"),
    (
        "a.txt",
        [{"messages": [*chat("a"), {"role": "asistant", "content": "b"}]}],
        'message 2: the role "asistant"',
    ),
    (
        "a.txt",
        [{"messages": [*chat("a"), {"role": "assistant", "contents": "b"}]}],
        'message 2: .*no "content"',
    ),
    ("a.txt", [{"messages": chat([{"type": "image_url"}], "b")}], 'message 1: .*"image_url"'),
    ("a.txt", [{"input_ids": [1, 288]}], r"input_ids\[1\] .*0 to 287"),
    ("a.txt", [{"input_ids": [1, 2], "labels": [1, -1]}], r"labels\[1\] .*-100"),
    ("a.txt", [{"input_ids": [1, 2], "labels": [1]}], '"labels" has 1 entries'),
    ("a.csv", "prompt,completion\n", "a.csv has no rows"),
    ("a.csv", "What is it?,A cat.\n", "a.csv: .*no column"),
    ("a.csv", "prompt,completion,prompt\na,b,c\n", 'a.csv:1: two columns are named "prompt"'),
    ("a.txt", 'prompt,completion\n"a\nb",c\nd,e,f\n', "a.txt:4: .*more cells"),
    ("a.txt", "prompt,completion\na,b\nc\n", 'a.txt:3: "completion" is missing'),
    ("a.txt", 'prompt,completion\na,b\nc,"d\ne,f\n', "a.txt:3: a quote"),
    ("a.csv", table(TABLE).encode("cp1252"), "a.csv:2: byte 0xf9 is not UTF-8"),
    ("a.txt", "a\nb€".encode()[:-1], "a.txt:2: .*not UTF-8"),
    *(
        (
            "a.txt",
            lines([{"messages": [{"role": "assistant", "content": "a", "weight": weight}]}]),
            'message 1: its "weight" must be',
        )
        for weight in (False, "0", 0.5)
    ),
    ("a.txt", GOOD.encode("utf-16-le"), "a.txt:1: a NUL byte"),
    ("a.txt", gzip.compress(GOOD.encode()), "gzip"),
    ("a.txt", zipped(), "xlsx"),
    ("a.txt", b"PAR1\x15\x04\x15", "Parquet"),
    ("a.jsonl", "version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
]


@pytest.mark.parametrize("name, content, words", FAULTS, ids=[fault[2] for fault in FAULTS])
def test_a_faulty_file_is_refused_with_its_place_and_cause(inspect, name, content, words):
    result = inspect(content, name=name, status=1)
    assert re.search(words, result.err) and not result.stdout


def test_a_missing_file_or_a_folder_is_named(hone, models):
    assert "cannot read nowhere" in hone.fails("inspect", "-m", models["chat"], "-f", "nowhere")
    assert "is a folder" in hone.fails("inspect", "-m", models["chat"], "-f", ".")


class TestStreaming:
    """Files of many blocks and batches, whose seams fall inside characters, escapes and line ends."""

    TEXTS = tuple(f'{i} é"\\\n€' + "}" * (i % 7) for i in range(9000))

    @pytest.mark.parametrize("form", ["lines", "array", "table"])
    def test_rows_come_whole_and_in_order(self, inspect, form):
        rows = [{"text": text, "other": "x"} for text in self.TEXTS]
        content = {
            "lines": lambda: lines(rows).replace("\n", "\r\n"),
            "array": lambda: json.dumps(rows),
            "table": lambda: table([("text", "other"), *(row.values() for row in rows)]).encode("utf-16"),
        }[form]()
        found = [sequence["ids"] for sequence in inspect(content, "-t", 3).events("sequence")]
        assert found == [[*text.encode(), IM_END] for text in self.TEXTS]

    def test_the_first_of_several_faults_is_reported(self, inspect):
        rows = [{"text": text} for text in self.TEXTS]
        rows[7000] = rows[8999] = {}
        assert "data:7001:" in inspect(lines(rows) + "garbage", "-t", 3, status=1).err

    @pytest.mark.parametrize(
        "text", ["in the thin heat, é " * 9000, "€" * 400000], ids=["words", "no spaces"]
    )
    def test_one_long_line_has_the_ids_of_the_whole(self, hone, inspect, models, text):
        windows = inspect(text, "-t", 3).events("sequence")
        whole = hone("tokenize", "-m", models["chat"], "-f", "data", "--json").lines[0]["ids"]
        assert [label for window in windows for label in window["labels"][1:]] == whole[1:]


class TestCache:
    ROWS = tuple({"prompt": f"{i}", "completion": "lorem ipsum " * 30} for i in range(3200))

    def cached(self, hone):
        return sorted((hone.folder / ".cache").glob("hone/data/*"))

    def test_small_data_leaves_nothing_behind(self, hone, inspect):
        inspect(ROWS)
        assert not (hone.folder / ".cache").exists()

    def test_large_data_is_tokenized_once_and_again_after_damage(self, hone, inspect):
        first = inspect(self.ROWS, "--samples", 9)
        (path,) = self.cached(hone)
        assert "cached" not in first.err and path.stat().st_mode & 0o077 == 0
        second = inspect(self.ROWS, "--samples", 9, name="moved")
        assert "cached" in second.err and taught(second) == taught(first)
        assert "cached" in inspect(self.ROWS, "--samples", 0, "-c", 100).err
        path.write_bytes(b"x" + path.read_bytes()[1:])
        third = inspect(self.ROWS, "--samples", 9)
        assert "cached" not in third.err and taught(third) == taught(first)

    def test_whatever_changes_the_tokens_changes_the_key(self, hone, inspect):
        changed = [*self.ROWS[:-1], self.ROWS[-1] | {"prompt": "3198"}]
        runs = [
            (self.ROWS, [], "telling"),
            (changed, [], "telling"),
            (self.ROWS, ["--raw"], "telling"),
            (self.ROWS, ["--raw", "--override-kv", "tokenizer.ggml.add_bos_token=bool:true"], "telling"),
            (self.ROWS, ["--raw", "--override-kv", "general.name=str:phi3"], "telling"),
            (self.ROWS, ["--template-var", "mood=glad"], "telling"),
            (self.ROWS, ["--chat-template", "chatml"], "telling"),
            (self.ROWS, ["--prompt-column", "completion"], "telling"),
        ]
        for rows, options, model in runs:
            assert "cached" not in inspect(rows, "--samples", 0, *options, model=model).err
        assert len(self.cached(hone)) == len(runs)

    def test_a_fault_at_the_end_leaves_nothing_behind(self, hone, inspect):
        assert "data:6401:" in inspect([*self.ROWS, *self.ROWS, {}], "--raw", status=1).err
        assert self.cached(hone) == []


class TestInspect:
    def test_a_model_is_described(self, hone, models):
        result = hone("inspect", "-m", models["chat"], "--json")
        (model,) = result.events("model")
        weights = tiny_models.read_gguf(models["chat"])[1].values()
        assert model["parameters"] == sum(weight.size for weight in weights)
        assert model["bytes_by_type"] == {"F32": sum(weight.nbytes for weight in weights)}
        assert (
            result.done["memory_bytes"]
            < hone("inspect", "-m", models["chat"], "--json", "-c", 4096).done["memory_bytes"]
        )

    def test_lengths_are_summed_up(self, inspect):
        found = summary(inspect([{"input_ids": [1] * length} for length in range(2, 102)]))
        assert [found[key] for key in ("shortest", "median", "p95", "longest")] == [2, 51, 96, 101]
        assert (found["tokens"], found["labelled_tokens"]) == (5150, 5050)

    def test_samples_mark_what_is_learned_and_escape_controls(self, hone, models):
        row = lines([{"prompt": "a\x1b[2J\x9b", "completion": "é\r"}])
        text = hone("inspect", "-m", models["chat"], "-f", "-", input=row).out
        assert "user\na\\x1b[2J\\u009b<|im_end|>\n<|im_start|>assistant\n⟦é\\x0d<|im_end|>⟧" in text
