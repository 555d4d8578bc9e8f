"""Models as people have them: split, sharded, in older spellings, damaged or beyond hone."""

import json
import os
import shutil
import struct

import numpy as np
import pytest
import tiny_models


def read_safetensors(path):
    data = path.read_bytes()
    end = 8 + int.from_bytes(data[:8], "little")
    entries = {name: entry for name, entry in json.loads(data[8:end]).items() if name != "__metadata__"}
    return {
        name: np.frombuffer(data[end:][slice(*entry["data_offsets"])], "f4").reshape(entry["shape"])
        for name, entry in entries.items()
    }


def write_safetensors(path, tensors, misalignment=0):
    entries, data = {}, b""
    for name, tensor in tensors.items():
        place = [len(data), len(data) + tensor.nbytes]
        entries[name] = {
            "dtype": {4: "F32", 1: "U8"}[tensor.itemsize],
            "shape": tensor.shape,
            "data_offsets": place,
        }
        data += tensor.tobytes()
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8 + misalignment)
    path.write_bytes(struct.pack("<Q", len(header)) + header + data)


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def assert_converts_to(hone, model, expected):
    hone("convert", "-m", model, "-o", "result.gguf")
    keys, tensors = tiny_models.read_gguf(hone.folder / "result.gguf")
    expected_keys, expected_tensors = tiny_models.read_gguf(expected)
    assert tensors.keys() == expected_tensors.keys()
    for name, tensor in tensors.items():
        np.testing.assert_allclose(tensor, expected_tensors[name], atol=2e-7, err_msg=name)
    assert {key: keys.get(key) for key in expected_keys} == expected_keys
    return keys


def refusal(hone, model):
    return hone.fails("convert", "-m", model, "-o", "result.gguf")


@pytest.fixture
def gguf(tmp_path):
    return tiny_models.write_model(tmp_path / "model.gguf")


@pytest.fixture
def folder(hone, gguf):
    hone("convert", "-m", gguf, "-o", "folder")
    return hone.folder / "folder"


@pytest.mark.parametrize("family", tiny_models.FAMILIES)
def test_a_model_survives_the_way_through_a_folder(hone, tmp_path, family):
    original = tiny_models.write_model(tmp_path / "model.gguf", family, layers=6)
    hone("convert", "-m", original, "-o", "folder/")
    assert_converts_to(hone, "folder", original)


def test_any_part_of_a_split_file_stands_for_the_whole(hone, tmp_path, gguf):
    keys, tensors = tiny_models.read_gguf(gguf)
    for part in range(3):
        own = {"split.no": part, "split.count": 3, "split.tensors.count": len(tensors)} | (
            {} if part else keys
        )
        tiny_models.write_gguf(
            tmp_path / f"m-0000{part + 1}-of-00003.gguf", own, dict([*tensors.items()][part::3])
        )
    assert "split.count" not in assert_converts_to(hone, "m-00002-of-00003.gguf", gguf)
    assert "also an input" in hone.fails(
        "convert", "-m", "m-00001-of-00003.gguf", "-o", "m-00003-of-00003.gguf"
    )
    os.rename(tmp_path / "m-00003-of-00003.gguf", tmp_path / "renamed.gguf")
    assert "m-00003-of-00003.gguf" in refusal(hone, "m-00001-of-00003.gguf")
    assert "one of 3 parts" in refusal(hone, "renamed.gguf")


def test_shards_with_unaligned_data_are_one_model(hone, folder, gguf):
    tensors = [*read_safetensors(folder / "model.safetensors").items()]
    (folder / "model.safetensors").unlink()
    shards = {f"model-{i}.safetensors": dict(tensors[i::3]) for i in range(3)}
    for i, (name, shard) in enumerate(shards.items()):
        write_safetensors(folder / name, shard, misalignment=i)
    index = folder / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": {key: name for name in shards for key in shards[name]}}))
    assert_converts_to(hone, folder, gguf)
    index.write_text(json.dumps({"weight_map": {"a": "../folder/model-0.safetensors"}}))
    assert "outside its folder" in refusal(hone, folder)


@pytest.mark.parametrize("prefix", ["language_model.model.", "model.language_model."])
def test_the_text_model_is_taken_out_of_gemma_3_with_vision(hone, tmp_path, prefix):
    original = tiny_models.write_model(tmp_path / "model.gguf", "gemma3", layers=6)
    hone("convert", "-m", original, "-o", "folder")
    config, weights = tmp_path / "folder/config.json", tmp_path / "folder/model.safetensors"
    config.write_text(json.dumps({"model_type": "gemma3", "text_config": json.loads(config.read_text())}))
    tensors = {
        prefix + name.removeprefix("model."): tensor for name, tensor in read_safetensors(weights).items()
    }
    write_safetensors(weights, tensors | {"vision_tower.patch.weight": np.zeros((2, 3, 2, 2), "f4")})
    assert_converts_to(hone, "folder", original)


def test_a_tied_matrix_that_is_stored_twice_is_kept_once_unless_the_two_differ(hone, tmp_path, folder, gguf):
    edit_config(folder, tie_word_embeddings=True)
    assert_converts_to(hone, folder, gguf)
    tensors = read_safetensors(folder / "model.safetensors")
    write_safetensors(
        folder / "model.safetensors", tensors | {"lm_head.weight": tensors["model.embed_tokens.weight"]}
    )
    tied = tiny_models.write_model(tmp_path / "tied.gguf", tensors={"output.weight": None})
    assert_converts_to(hone, folder, tied)


@pytest.mark.parametrize(
    "changes, words",
    [
        ({"model_type": "gpt2"}, '"gpt2" is not supported'),
        ({"model_type": "mixtral", "num_local_experts": 8}, "mixture of experts"),
        ({"quantization_config": {"quant_method": "awq"}}, "quantised with awq"),
        ({"hidden_act": "relu"}, "hidden_act"),
        ({"rope_scaling": {"type": "dynamic", "factor": 2}}, '"dynamic" is not supported'),
        ({"rope_scaling": {"type": "longrope", "long_factor": [1]}}, "long_factor must list 16"),
        ({"hidden_size": "64"}, "hidden_size must be a positive integer"),
        ({"num_hidden_layers": 10**9}, "num_hidden_layers"),
        ({"head_dim": 10**9}, "head_dim"),
    ],
)
def test_a_config_that_cannot_be_honoured_is_refused(hone, folder, changes, words):
    edit_config(folder, **changes)
    message = refusal(hone, folder)
    assert "config.json" in message and words in message


def test_a_folder_without_usable_weights_says_what_it_has(hone, folder):
    weights = folder / "model.safetensors"
    assert "give the folder" in refusal(hone, weights)
    write_safetensors(weights, {"model.norm.weight": np.zeros(4, "u1")})
    assert "model.norm.weight has type U8" in refusal(hone, folder)
    write_safetensors(weights, {"score.weight": np.zeros(4, "f4")})
    assert "score.weight has no place" in refusal(hone, folder)
    weights.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n")
    assert "git lfs pull" in refusal(hone, folder)
    shutil.move(weights, folder / "pytorch_model.bin")
    assert "pytorch_model.bin" in refusal(hone, folder)
    shutil.move(folder / "config.json", folder / "adapter_config.json")
    assert "--lora" in refusal(hone, folder)


def test_a_file_that_is_no_usable_model_says_why(hone, tmp_path, gguf):
    data = gguf.read_bytes()
    place = data.index(b"blk.0.attn_q.weight") + len("blk.0.attn_q.weight") + 4 + 2 * 8
    cases = {
        b"": "empty",
        b"<html>": "not a GGUF",
        data[:-100]: "ends inside tensor",
        data[:4] + struct.pack("<I", 1) + data[8:]: "version 1",
        data[:4] + struct.pack(">I", 3) + data[8:]: "big-endian",
        data[:place] + struct.pack("<I", 16) + data[place + 4 :]: "blk.0.attn_q.weight has type IQ2_XXS",
        tiny_models.write_adapter(tmp_path / "adapter.gguf", gguf).read_bytes(): "--lora",
    }
    for contents, words in cases.items():
        (tmp_path / "bad.gguf").write_bytes(contents)
        message = refusal(hone, "bad.gguf")
        assert "bad.gguf" in message and words in message
    assert "hf:owner/name" in refusal(hone, "owner/name")
    assert "hf:owner/name" in refusal(hone, "https://hub.example/a/b")
