"""What is particular to Vulkan, on lavapipe. tests/vulkan/layer.c makes that behave as other devices do."""

import json
from collections import defaultdict
from dataclasses import dataclass

import lavapipe
import pytest
import tiny_models
from training_data import (
    GRADIENT_STEP,
    assert_close,
    assert_same_bits,
    difference,
    id_rows,
    tensors,
    write_rows,
)

VALIDATION, PRETEND = "VK_LAYER_KHRONOS_validation", "VK_LAYER_HONE_pretend"
PHONE = "old bare"
OLD_CARD = "old bare discrete"

# SPIR-V's numbers for capabilities.
SHADER, SHUFFLES, HALVES, INTEGER_DOT, MATRICES = 1, 65, 9, 6019, 6022


@dataclass
class Run:
    result: object
    log: dict  # the layer's lines, as pairs of numbers under their word
    findings: str  # the validation layer's

    def firsts(self, word):
        return [first for first, _ in self.log[word]]

    @property
    def capabilities(self):
        return set(self.firsts("capability"))

    @property
    def most_groups(self):
        return max(self.firsts("submit"))

    @property
    def fourth_step(self):
        """The number of the submission that begins it. The first step runs directly, and is not repeated."""
        return 1 + [repeats for _, repeats in self.log["submit"]].index(2)


class Vulkan:
    """Runs hone on a pretended device. Unless told otherwise, validation must be active and find nothing."""

    def __init__(self, hone):
        self.hone, self.folder = hone, hone.folder
        self.build = hone.program.parents[1]
        self.layer_folders = {VALIDATION: self.folder / "validation", PRETEND: self.build / "tests/vulkan"}
        # The package's own manifest would need its folder on LD_LIBRARY_PATH, with all its other libraries.
        package = lavapipe.installed(self.build)
        manifest = (package / "share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json").read_text()
        self.layer_folders[VALIDATION].mkdir()
        (self.layer_folders[VALIDATION] / "layer.json").write_text(
            manifest.replace('"libVkLayer', f'"{package}/lib/libVkLayer')
        )
        # A sanitizer's runtime would bring in the system's C++ library, which is too old for the layer.
        (self.layer_folders[VALIDATION] / "libstdc++.so.6").symlink_to(package / "lib/libstdc++.so.6")

    def layer_settings(self, layers):
        """They are in order from hone down to the driver."""
        validation = {
            "VALIDATE_SYNC": "true",
            "SYNCVAL_SHADER_ACCESSES_HEURISTIC": "true",
            "REPORT_FLAGS": "error,warn,info",
        }
        return {f"VK_KHRONOS_VALIDATION_{key}": value for key, value in validation.items()} | {
            "LD_LIBRARY_PATH": str(self.layer_folders[VALIDATION]),
            "VK_INSTANCE_LAYERS": ":".join(layers),
            "VK_LAYER_PATH": ":".join(str(self.layer_folders[name]) for name in layers),
        }

    def __call__(self, *arguments, pretend="", lanes=4, keys=None, layers=None, env=None, status=0):
        log = self.folder / "layer.log"
        log.write_text("")
        config = self.folder / "vulkan.json"
        config.write_text(json.dumps({"devices": [{"plugin": "vulkan"} | (keys or {})]}))
        settings = lavapipe.environment(self.build, lanes) | self.layer_settings(
            layers or (VALIDATION, PRETEND)
        )
        settings |= {"PRETEND": pretend, "PRETEND_LOG": str(log)} | (env or {})
        result = self.hone(*arguments, "--config", config, "--json", env=settings, status=status, timeout=600)
        # The validation layer prints among hone's lines, since it would overwrite a file for each instance.
        run = Run(result, defaultdict(list), result.out)
        result.stdout = b"\n".join(
            line for line in result.stdout.splitlines() if line.startswith(b'{"event"')
        )
        for word, first, second in map(str.split, log.read_text().splitlines()):
            run.log[word].append((int(first), int(second)))
        if not layers:
            assert "SYNCHRONIZATION_VALIDATION" in run.findings
            assert "Validation Error" not in run.findings and "Validation Warning" not in run.findings
        return run

    def check(self, *options, precision="f32", **keywords):
        run = self("check", *options, "--precision", precision, **keywords)
        assert run.result.done["passed"] and not run.result.done["lacking"]
        return run

    def train(self, model, data, *options, **keywords):
        """The run, and the tensors that it wrote."""
        run = self("train", "-m", model, "-f", data, "-o", "out.gguf", "--overwrite", *options, **keywords)
        assert set(run.result.done["launches"]) == {"vulkan"}
        return run, tensors(self.folder / "out.gguf")


@pytest.fixture
def vulkan(hone):
    return Vulkan(hone)


@pytest.fixture
def model(tmp_path):
    return tiny_models.write_model(tmp_path / "model.gguf", layers=1)


@pytest.fixture
def data(tmp_path):
    return write_rows(tmp_path / "data.jsonl", id_rows([24] * 6))


SIX_STEPS = ("-b", 24, "--epochs", 1, "--val-split", 0, "--precision", "f32")


def assert_gradient_is_the_cpus(vulkan, model, data, *options, **keywords):
    """Compares one step with every weight trained, or with the adapter among the options."""
    start = tensors(options[1] if options else model)
    options = (*(options or ["--full"]), *GRADIENT_STEP)
    run, trained = vulkan.train(model, data, *options, **keywords)
    vulkan.hone(
        "train", "-m", model, "-f", data, "-o", "cpu.gguf", "--overwrite", "--device", "cpu", *options
    )
    assert_close(difference(start, trained), difference(start, tensors(vulkan.folder / "cpu.gguf")), 1e-3)
    return run


# ---- Kernels on each kind of device ----


@pytest.mark.all_shaders
@pytest.mark.parametrize(
    "lanes, precision, used",
    [(4, "f32", set()), (8, "bf16", {MATRICES, INTEGER_DOT}), (16, "bf16", {HALVES, INTEGER_DOT})],
)
def test_kernels_are_right_with_subgroups_and_the_faster_arithmetic(vulkan, lanes, precision, used):
    run = vulkan.check(precision=precision, lanes=lanes)
    assert set(run.firsts("pipeline")) == {lanes} and run.capabilities >= used | {SHUFFLES}
    assert (MATRICES in run.capabilities) == (MATRICES in used) and "without" not in run.result.err


@pytest.mark.all_shaders
def test_kernels_are_right_when_subgroups_of_32_are_reported(vulkan):
    # lavapipe never runs more than 16 lanes, whatever it reports.
    run = vulkan.check(lanes=32)
    assert "does without subgroups" in run.result.err and run.firsts("pipeline")[0] == 32


@pytest.mark.all_shaders
def test_kernels_are_right_on_bare_vulkan_1_1(vulkan):
    assert vulkan.check(pretend=PHONE).capabilities == {SHADER}


@pytest.mark.parametrize(
    "op, limit",
    [("linear", 64 << 10), ("head_loss", 128 << 10), ("rope", 32 << 10), ("refine", 4 << 10)]
    + [(op, 8 << 10) for op in ("embed", "norm", "glu", "sum_squares", "adamw", "sgd")],
)
def test_ops_are_right_in_pieces(vulkan, op, limit):
    vulkan.check("-o", op, pretend=f"{OLD_CARD} range={limit} groups=5")


def test_attention_takes_queries_in_pieces_and_leaves_keys_past_the_range_to_the_cpu(vulkan):
    run = vulkan("check", "-o", "attention", "--precision", "f32", pretend=f"{OLD_CARD} range=65536 groups=5")
    cases = run.result.events("case")
    # Their queries take 116 kB and their keys half of that. The other's keys take 120 kB.
    assert {case["outcome"] for case in cases if "heads of 80" in case["operands"]} == {"passed"}
    assert "lacking" in {case["outcome"] for case in cases if "heads of 200" in case["operands"]}


def test_subgroups_are_not_relied_on_unless_they_can_be_made_full(vulkan):
    assert set(vulkan.check("-o", "norm", pretend="old").firsts("pipeline")) == {0}


@pytest.mark.parametrize(
    "variable, keys, bare",
    [("1", {}, True), ("0", {"baseline": True}, True), ("1", {"baseline": False}, False)],
)
def test_the_baseline_can_be_forced(vulkan, variable, keys, bare):
    run = vulkan.check("-o", "sum_squares", keys=keys, env={"HONE_VULKAN_BASELINE": variable})
    assert (run.firsts("device") == [0] and run.capabilities == {SHADER}) == bare


def test_validation_notices_missing_barriers_and_exceeded_limits(vulkan):
    # Above the validation layer, what is pretended is not true.
    run = vulkan("check", "-o", "sum_squares", pretend="careless", layers=(PRETEND, VALIDATION))
    assert "SYNC-HAZARD" in run.findings
    run = vulkan("check", "-o", "sum_squares", pretend="push=64", layers=(VALIDATION, PRETEND))
    assert "maxPushConstantsSize" in run.findings


# ---- Memory ----


def test_a_model_with_a_tensor_over_128_mib_trains(vulkan, tmp_path, data):
    model = tiny_models.write_model(tmp_path / "wide.gguf", layers=1, width=1024, vocabulary=33000, tied=True)
    assert tensors(model)["token_embd.weight"].nbytes > 128 << 20
    rows = [{"input_ids": [5, 32999, 32800, 7], "labels": [-100, 32999, 32800, 7]}]
    adapter = tiny_models.write_adapter(tmp_path / "start.gguf", model)
    assert_gradient_is_the_cpus(vulkan, model, write_rows(data, rows), "--lora", adapter)


def test_every_op_of_a_step_works_in_pieces_on_a_device_with_its_own_memory(vulkan, tmp_path, data):
    model = tiny_models.write_model(tmp_path / "model.gguf", "qwen2", layers=1, tied=True)
    run = assert_gradient_is_the_cpus(vulkan, model, data, pretend=f"{OLD_CARD} range=32768 groups=3")
    assert {kind for _, kind in run.log["allocate"]} == {0, 1}


def test_many_tensors_take_few_allocations(vulkan, tmp_path, data):
    model = tiny_models.write_model(tmp_path / "deep.gguf", layers=8)
    run, _ = vulkan.train(model, data, *GRADIENT_STEP, pretend="allocations=4")
    assert len(tensors(model)) > 70 and len(run.log["allocate"]) <= 4


def test_unified_memory_uses_large_weights_where_they_are_mapped(vulkan, model, data):
    run, _ = vulkan.train(model, data, *GRADIENT_STEP)
    assert len(run.log["import"]) == 2  # the embedding and the output
    assert len(run.log["allocate"]) == 1  # and nothing for staging


def test_running_out_of_memory_is_explained(vulkan, model, data):
    run = vulkan("train", "-m", model, "-f", data, pretend="discrete memory=100000", status=1)
    assert "could not allocate" in run.result.err and "the device is out of memory" in run.result.err


# ---- Submissions ----


def test_a_plan_is_recorded_once_and_resubmitted(vulkan, model, data):
    run, replayed = vulkan.train(model, data, *SIX_STEPS)
    assert max(repeats for _, repeats in run.log["submit"]) == 4  # the first step runs directly
    run, direct = vulkan.train(model, data, *SIX_STEPS, keys={"graph_capture": False})
    assert max(repeats for _, repeats in run.log["submit"]) == 0
    assert_same_bits(replayed, direct)


def test_submissions_are_bounded_whatever_the_size_of_the_pass(vulkan, model, tmp_path):
    def train(rows, milliseconds):
        data = write_rows(tmp_path / "data.jsonl", id_rows([64] * rows))
        options = ("-b", 64 * rows, "-ub", 64 * rows, *GRADIENT_STEP)
        return vulkan.train(model, data, *options, pretend=PHONE, keys={"submission_ms": milliseconds})

    small, _ = train(4, 0.2)
    large, cut = train(32, 0.2)
    unbounded, whole = train(32, 1e6)
    assert large.most_groups <= 2 * small.most_groups and large.most_groups < unbounded.most_groups / 8
    assert sum(large.firsts("submit")) == sum(unbounded.firsts("submit"))
    assert_same_bits(cut, whole)


def test_few_submissions_wait_in_the_queue_whether_direct_or_replayed(vulkan, model, data):
    run, _ = vulkan.train(model, data, *SIX_STEPS, keys={"submission_ms": 0.1})
    last_step = [repeats for _, repeats in run.log["submit"]].count(4)
    assert last_step > 16 and max(run.firsts("queued")) == 8


# ---- A lost device ----


@pytest.mark.parametrize("device", ["", OLD_CARD])
@pytest.mark.parametrize("checkpoints", [(), ("--save-every", 2)])
def test_a_lost_device_is_survived_with_the_same_adapter(vulkan, model, data, device, checkpoints):
    options = (*SIX_STEPS, *checkpoints)
    calm, expected = vulkan.train(model, data, *options, pretend=device)
    run, actual = vulkan.train(model, data, *options, pretend=f"{device} lose={calm.fourth_step}")
    assert "the device was lost" in run.result.err and len(run.log["device"]) == 2
    assert ("resuming" in run.result.err) == bool(checkpoints)
    assert_same_bits(actual, expected)


def test_a_loss_is_remembered_and_makes_submissions_smaller(vulkan):
    def check():
        return vulkan.check("-o", "norm", pretend=PHONE, keys={"submission_ms": 0.1})

    before = check()
    assert (
        "the device was lost" in vulkan("check", "-o", "norm", pretend=f"{PHONE} lose=2", status=1).result.err
    )
    after = check()
    assert after.most_groups < before.most_groups / 4
    (note,) = vulkan.folder.glob(".cache/hone/vulkan/*.losses")
    assert str(note) in after.result.err
    note.unlink()
    assert check().most_groups == before.most_groups


def test_a_loss_makes_submissions_smaller_where_nothing_can_be_cached(vulkan, model, data):
    keywords = {"keys": {"submission_ms": 2}, "env": {"XDG_CACHE_HOME": str(model)}}
    calm, _ = vulkan.train(model, data, *GRADIENT_STEP, pretend=PHONE, **keywords)
    run, _ = vulkan.train(model, data, *GRADIENT_STEP, pretend=f"{PHONE} lose=3", **keywords)
    assert len(run.log["submit"]) > 3 * len(calm.log["submit"])


def test_a_device_that_is_always_lost_ends_the_run_with_a_checkpoint_to_resume(vulkan, model, data):
    options = (*SIX_STEPS, "--save-every", 2)
    calm, expected = vulkan.train(model, data, *options)
    pretend = f"doomed lose={calm.fourth_step}"
    run = vulkan("train", "-m", model, "-f", data, "-o", "b.gguf", *options, pretend=pretend, status=1)
    assert "--resume" in run.result.err
    run = vulkan("train", "-m", model, "-f", data, "-o", "b.gguf", *options, "--resume")
    assert "resuming" in run.result.err
    assert_same_bits(tensors(vulkan.folder / "b.gguf"), expected)


# ---- The pipeline cache ----


def test_pipelines_are_made_once_and_their_cache_is_read_by_the_next_run(vulkan):
    first = vulkan.check("-o", "sum_squares")
    (file,) = vulkan.folder.glob(".cache/hone/vulkan/*")
    assert first.firsts("cache") == [0] and all(cached for _, cached in first.log["pipeline"])
    assert vulkan.check("-o", "sum_squares").firsts("cache") == [file.stat().st_size - 16]


@pytest.mark.parametrize(
    "spoil", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + bytes([data[-1] ^ 1])]
)
def test_a_damaged_cache_never_reaches_the_driver_and_is_replaced(vulkan, spoil):
    vulkan.check("-o", "sum_squares")
    (file,) = vulkan.folder.glob(".cache/hone/vulkan/*")
    whole = file.read_bytes()
    file.write_bytes(spoil(whole))
    assert vulkan.check("-o", "sum_squares").firsts("cache") == [0]
    assert file.read_bytes() == whole


# ---- Finding a device ----


def test_a_software_device_is_used_only_when_named_and_a_discrete_one_by_default(vulkan):
    for pretend, chosen in ("", "cpu:0"), ("discrete", "vulkan:0"):
        run = vulkan("check", "-o", "sum_squares", pretend=pretend, keys={"plugin": "auto"})
        assert run.result.err.startswith(f"device: {chosen}")


@pytest.mark.parametrize(
    "keywords, message",
    [
        ({"env": {"VK_ICD_FILENAMES": "/dev/null"}}, "install your GPU's"),
        ({"keys": {"index": 1}}, "the last Vulkan device is number 0"),
        ({"pretend": "bindings=4"}, "4 storage buffers, and hone needs 10"),
        ({"keys": {"baseline": "yes"}}, '"baseline" must be true or false'),
        ({"keys": {"submission_ms": 0}}, '"submission_ms" must be a number above 0'),
    ],
)
def test_a_device_that_cannot_be_used_is_explained(vulkan, keywords, message):
    assert message in vulkan("check", layers=(PRETEND,), status=1, **keywords).result.err


def test_a_loader_that_is_missing_is_explained(hone, tmp_path):
    for name in ("libvulkan.so.1", "libvulkan.so"):
        (tmp_path / name).write_text("not a library")
    lavapipe.installed(hone.program.parents[1])
    error = hone.fails("check", "--device", "vulkan", env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert "install the Vulkan loader" in error
