"""hf: against a hub that runs in this process, and ollama: against a store in a temporary folder."""

import hashlib
import json
import signal
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
import tiny_models

COMMIT = "ab" * 20
FILES = f"/owner/name/resolve/{COMMIT}/"


def describe(name, data):
    entry = {"type": "file", "path": name, "size": len(data)}
    if name.endswith(".json"):
        return entry | {"oid": hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()}
    return entry | {"oid": "0" * 40, "lfs": {"oid": hashlib.sha256(data).hexdigest()}}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def send_file(self, data):
        hub, wanted = self.server, self.headers["Range"]
        start = int(wanted[6:-1]) if wanted and hub.resumes else 0
        headers = {"Content_Range": f"bytes {start}-{len(data) - 1}/{len(data)}"} if start else {}
        body = hub.tamper(data[start:])
        self.answer(206 if start else 200, body, Content_Length=max(len(body), len(data) - start), **headers)
        hub.gate.wait(20)

    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        hub.requests.append((path, self.headers))
        barred = hub.gated and not self.headers["Authorization"]
        if path == "/api/models/owner/name":
            self.answer(200, json.dumps({"sha": COMMIT}).encode())
        elif path == f"/api/models/owner/name/tree/{COMMIT}":
            hidden = {"lfs": {"oid": "*" * 64}} if barred else {}
            self.answer(200, json.dumps([describe(*file) | hidden for file in hub.files.items()]).encode())
        elif barred or path.removeprefix(FILES) not in hub.files:
            self.answer(401)
        elif hub.redirect:
            self.answer(302, Location=hub.redirect + self.path)
        else:
            self.send_file(hub.files[path.removeprefix(FILES)])


class Hub(ThreadingHTTPServer):
    redirect, resumes, gated, tamper = None, True, False, staticmethod(bytes)

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.files, self.requests = f"http://127.0.0.1:{self.server_port}", {}, []
        self.gate = threading.Event()  # a file's connection stays open until this is set
        self.gate.set()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *_):
        self.gate.set()
        self.shutdown()
        self.server_close()

    @property
    def fetched(self):
        return [path.removeprefix(FILES) for path, _ in self.requests if path.startswith(FILES)]


@pytest.fixture
def model(tmp_path):
    return tiny_models.write_model(tmp_path / "local.gguf").read_bytes()


@pytest.fixture
def hub(hone, model):
    hone.env = {
        key: value for key, value in hone.env.items() if "proxy" not in key.lower() and "HF_" not in key
    }
    with Hub() as server:
        server.files = {"m.gguf": model}
        hone.env["HF_ENDPOINT"] = server.url + "/"
        yield server


def command(name="hf:owner/name"):
    return "tokenize", "-m", name, "-p", "ab", "--json"


def opens(hone, name="hf:owner/name", **keywords):
    result = hone(*command(name), **keywords)
    assert result.lines[0]["ids"] == [97, 98]
    return result


def cached(hone, pattern="*.gguf*"):
    return sorted((hone.folder / ".cache").rglob(pattern))


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_cached_model_needs_no_network(hone, hub, model):
    opens(hone)
    assert [path.read_bytes() for path in cached(hone)] == [model]
    hub.requests.clear()
    opens(hone)
    assert hub.requests == []


@pytest.mark.parametrize(
    "name, expected",
    [
        ("", "m-Q4_K_M.gguf"),
        (":f16", "m.F16.gguf"),
        (":Q2_K", "m-Q2_K.gguf"),
        ("/a b/#1.gguf", "a b/#1.gguf"),
    ],
)
def test_one_gguf_is_chosen_among_many(hone, hub, model, name, expected):
    names = ["mmproj-F16", "m-BF16", "m.F16", "m-Q2_K_L", "m-Q2_K", "m-Q8_0", "m-Q4_K_M", "a b/#1"]
    hub.files = {f"{stem}.gguf": model for stem in names}
    said = opens(hone, "hf:owner/name" + name).err
    assert hub.fetched == [expected]
    assert (f"using {expected}" in said) == (name == "")


def test_a_file_published_later_is_found(hone, hub, model):
    opens(hone)
    assert "the repository has m.gguf" in hone.fails(*command("hf:owner/name:Q8_0"))
    hub.files["m-Q8_0.gguf"] = model
    opens(hone, "hf:owner/name:Q8_0")


def test_a_pinned_commit_that_is_gone_gives_way_to_the_present_one(hone, hub, model):
    hub.files["m-Q8_0.gguf"] = model
    opens(hone, "hf:owner/name/m.gguf")
    (listing,) = cached(hone, "listing.json")
    listing.write_text(listing.read_text().replace(COMMIT, "cd" * 20))
    opens(hone, "hf:owner/name:Q8_0")
    assert COMMIT in listing.read_text()


def test_a_gated_model_is_fetched_once_the_token_is_set(hone, hub):
    hub.gated = True
    assert "HF_TOKEN" in hone.fails(*command())
    hone.env["HF_TOKEN"] = "secret"
    opens(hone)


def test_a_failed_download_leaves_the_cached_model_usable(hone, hub, model):
    opens(hone, "hf:owner/name/m.gguf")
    hub.files, hub.gated = {"m-Q8_0.gguf": model}, True
    hone.fails(*command("hf:owner/name:Q8_0"))
    opens(hone, "hf:owner/name/m.gguf")


def test_every_part_of_a_split_file_is_fetched(hone, hub, tmp_path):
    hub.files = {}
    for part in range(2):
        keys = {"split.no": part, "split.count": 2, "split.tensors.count": 2}
        if part == 0:
            keys |= {"general.architecture": "llama"} | tiny_models.tokenizer_keys()
        path = tiny_models.write_gguf(tmp_path / "part", keys, {f"t{part}": np.zeros(4, "f4")})
        hub.files[f"q/m-0000{part + 1}-of-00002.gguf"] = path.read_bytes()
    opens(hone)
    assert hub.fetched == list(hub.files)


def test_of_a_folder_only_what_is_needed_is_fetched(hone, hub):
    hone("convert", "-m", "local.gguf", "-o", "folder")
    needed = {path.name: path.read_bytes() for path in (hone.folder / "folder").iterdir()}
    needed["shard.safetensors"] = needed.pop("model.safetensors")
    needed["model.safetensors.index.json"] = (
        b'{"weight_map": {"a": "shard.safetensors", "b": "shard.safetensors"}}'
    )
    hub.files |= needed | {
        "pytorch_model.bin": b"no",
        "consolidated.safetensors": b"no",
        "onnx/config.json": b"{}",
    }
    opens(hone)
    assert sorted(hub.fetched) == sorted(needed)


def test_an_unsupported_model_is_refused_before_its_weights_are_fetched(hone, hub):
    hub.files = {"config.json": b'{"model_type": "mamba"}', "model.safetensors": b"large"}
    assert '"mamba" is not supported' in hone.fails(*command())
    assert hub.fetched == ["config.json"]


def test_a_connection_that_keeps_dropping_is_resumed(hone, hub, model):
    step = len(model) // 3 + 1
    hub.tamper = lambda data: data[:step]
    opens(hone)
    assert [headers["Range"] for _, headers in hub.requests[2:]] == [
        None,
        f"bytes={step}-",
        f"bytes={2 * step}-",
    ]


@pytest.mark.parametrize("fault", ["none", "the server cannot resume", "the partial file is damaged"])
def test_a_killed_download_is_finished_by_the_next_run(hone, hub, model, fault):
    hub.tamper = lambda data: data[:100000]
    hub.gate.clear()
    with hone.start(*command()) as process:
        wait_until(lambda: any(path.stat().st_size for path in cached(hone)))
        process.send_signal(signal.SIGKILL)
    hub.gate.set()
    hub.tamper, hub.resumes = bytes, "cannot" not in fault
    if "damaged" in fault:
        cached(hone)[0].write_bytes(b"rubbish")
    opens(hone)
    assert [headers["Range"] for path, headers in hub.requests if path.startswith(FILES)][1]
    assert [path.read_bytes() for path in cached(hone)] == [model]


def test_two_processes_fetch_a_file_once(hone, hub, model):
    both_started = threading.Event()
    hub.tamper = lambda data: both_started.wait(20) and data
    with hone.start(*command()) as first:
        wait_until(lambda: hub.fetched)
        with hone.start(*command()) as second:
            time.sleep(0.2)
            both_started.set()
            assert [process.wait(20) for process in (first, second)] == [0, 0]
    assert hub.fetched == ["m.gguf"]
    assert [path.read_bytes() for path in cached(hone)] == [model]


@pytest.mark.parametrize(
    "tamper, words",
    [(lambda data: b"X" + data[1:], "checksum"), (lambda data: data + b"more", "longer than")],
)
def test_wrong_bytes_never_become_a_model(hone, hub, tamper, words):
    hub.tamper = tamper
    assert words in hone.fails(*command())
    assert cached(hone, "*.gguf") == []
    hub.tamper = bytes
    opens(hone)


def test_the_token_does_not_follow_a_redirect(hone, hub):
    with Hub() as storage:
        storage.files, hub.redirect = hub.files, storage.url
        opens(hone, env={"HF_TOKEN": "made-up\n"})
    assert [headers["Authorization"] for _, headers in hub.requests] == ["Bearer made-up"] * 3
    assert [headers["Authorization"] for _, headers in storage.requests] == [None]


def test_a_proxy_is_used(hone, hub):
    with Hub() as proxy:
        proxy.files = hub.files
        opens(hone, env={"http_proxy": proxy.url})
    assert (hub.requests, proxy.fetched) == ([], ["m.gguf"])


def test_a_listed_path_cannot_leave_the_cache(hone, hub, model):
    hub.files = {"../../m.gguf": model}
    assert "names no GGUF" in hone.fails(*command())
    assert hub.fetched == []


@pytest.mark.parametrize("name", ["hf:", "hf:name", "hf:owner/", "hf:../name", "hf:owner/na me"])
def test_a_malformed_name_is_refused_without_a_request(hone, hub, name):
    assert "hf:OWNER/NAME" in hone.fails(*command(name))
    assert hub.requests == []


def test_a_refusal_points_to_the_token(hone, hub):
    assert "HF_TOKEN" in hone.fails(*command("hf:owner/private"))


@pytest.mark.parametrize(
    "name, manifest",
    [
        ("tiny", "registry.ollama.ai/library/tiny/latest"),
        ("me/tiny:1b", "registry.ollama.ai/me/tiny/1b"),
        ("example.test/me/tiny:Q8_0", "example.test/me/tiny/Q8_0"),
    ],
)
def test_ollama_models_are_found_by_their_manifests(hone, tmp_path, model, name, manifest):
    hone.env["OLLAMA_MODELS"] = str(tmp_path)
    digest = hashlib.sha256(model).hexdigest()
    layers = [
        {"mediaType": "application/vnd.ollama.image.template", "digest": "sha256:" + "0" * 64},
        {"mediaType": "application/vnd.ollama.image.model", "digest": f"sha256:{digest}"},
    ]
    files = {
        f"manifests/{manifest}": json.dumps({"layers": layers}).encode(),
        f"blobs/sha256-{digest}": model,
    }
    for path, data in files.items():
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_bytes(data)
    opens(hone, f"ollama:{name}")
    assert "ollama pull other" in hone.fails(*command("ollama:other"))


@pytest.mark.parametrize("layers, factor", [(26, None), (34, 8)])
def test_ollamas_gemma_3_gets_the_published_settings_and_loses_its_vision(hone, layers, factor):
    keys = {
        ".rope.freq_base": None,
        ".rope.global.freq_base": 500000.0,
        ".attention.layer_norm_rms_epsilon": None,
        ".final_logit_softcapping": 30.0,
    } | tiny_models.tokenizer_keys(tiny_models.VOCABULARY + 1)
    vision = {
        name: np.zeros((2, 2), "f4") for name in ["v.patch_embedding.weight", "mm.mm_input_projection.weight"]
    }
    tiny_models.write_model(hone.folder / "blob", "gemma3", layers=layers, keys=keys, tensors=vision)
    hone("convert", "-m", "blob", "-o", "out.gguf")
    found, tensors = tiny_models.read_gguf(hone.folder / "out.gguf")
    assert found["gemma3.rope.freq_base"] == 500000 and found["gemma3.rope.freq_base_swa"] == 10000
    assert found.get("gemma3.rope.scaling.factor") == factor
    assert not found["tokenizer.ggml.add_space_prefix"]
    assert found["gemma3.attention.layer_norm_rms_epsilon"] == np.float32(1e-6)
    assert "gemma3.final_logit_softcapping" not in found and not vision.keys() & tensors.keys()
    assert len(found["tokenizer.ggml.tokens"]) == tiny_models.VOCABULARY
