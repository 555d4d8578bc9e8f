"""Check and time GPU plugins beside PyTorch + PEFT, and print a Markdown table against the H100's targets.

It needs no network and no model files. It builds hone unless $HONE names the program. For a machine that
lacks the build's packages, `--pack FOLDER` gathers the program and its libraries here; copy that folder
over and run this script there with HONE=FOLDER/hone. The exit status is 1 if anything of hone's fails.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from training import HERE, HONE, PEER

Line = dict[str, Any]

BUILD = HERE.parent / "build"
# Each plugin's other path, which serves where the vendor's library or the device's features are missing.
OTHER_PATHS = {
    "cuda": ("own GEMM", {"vendor_gemm": False}),
    "hip": ("own GEMM", {"vendor_gemm": False}),
    "vulkan": ("baseline", {"baseline": True}),
}
TARGETS = {("cuda", "qwen3-0.6b"): 108_000, ("cuda", "qwen3-1.7b"): 55_000, ("vulkan", "qwen3-0.6b"): 43_000}
TARGET_OVER_PEER = 2
TARGET_SHARE_OF_BANDWIDTH = 0.6
# Generation reads one row of an embedding table that is not also the output matrix. This one is Q4_K.
UNREAD_BYTES = {"llama3-8b": 128256 * 4096 // 256 * 144}
LONGEST_RUN_SECONDS = 240
# hone goes on, and is right, after saying one of these. But what it then checks or times is a slower path.
FALLBACKS = re.compile(r".*(?:will do without|own kernels will multiply|could not capture).*")
LAUNCHER = """#!/bin/sh
here=$(dirname "$(readlink -f "$0")")
LD_LIBRARY_PATH=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} HONE_PLUGIN_PATH=$here/plugins \\
    exec "$here/program" "$@"
"""


def build(plugins: list[str]) -> list[Path]:
    """Returns the program, and then its plugins."""
    targets = ["cli/hone", *(f"plugins/{name}/hone-{name}.so" for name in ["cpu", *plugins])]
    if not (BUILD / "build.ninja").exists():
        enabled = [f"-D{name}=enabled" for name in plugins]
        subprocess.run(["meson", "setup", BUILD, HERE.parent, *enabled], stdout=sys.stderr, check=True)
    subprocess.run(["ninja", "-C", BUILD, *targets], stdout=sys.stderr, check=True)
    return [BUILD / target for target in targets]


def pack(files: list[Path], folder: Path) -> None:
    """The C library stays behind, so the other machine's must be no older."""
    for name in ("lib", "plugins"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name, path in re.findall(r"(\S+) => (/.*) \(", subprocess.check_output(["ldd", *files], text=True)):
        if not re.match(r"lib(c|m|dl|rt|pthread|resolv)\.so", name):
            shutil.copy(path, folder / "lib" / name)
    for plugin in files[1:]:
        shutil.copy(plugin, folder / "plugins")
    shutil.copy(files[0], folder / "program")
    (folder / "hone").write_text(LAUNCHER)
    (folder / "hone").chmod(0o755)


def offer_peers_cublas() -> None:
    """Where CUDA's libraries came only with PyTorch, hone would not find cuBLASLt."""
    wheels = [
        str(file.parent) for root in sys.path for file in Path(root).glob("nvidia/*/lib/libcublasLt.so.*")
    ]
    os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *wheels]))


@dataclass
class Route:
    """One path through one plugin."""

    name: str
    entry: Line  # in the config's "devices"


class Session:
    """Runs programs until the time is up, and prints each row as soon as it is known."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.deadline = time.monotonic() + 60 * options.minutes
        self.hone_failed = False

    def run(self, *command: object, notes: IO[str] | None = None) -> Line:
        """The program's last line. If it did not succeed, "problem" says so."""
        seconds = min(self.deadline - time.monotonic(), LONGEST_RUN_SECONDS)
        words = [str(word) for word in command]
        try:
            result = subprocess.run(words, stdout=subprocess.PIPE, stderr=notes, timeout=seconds, check=False)
        except subprocess.TimeoutExpired:
            return {"problem": "out of time"}
        lines = result.stdout.splitlines()
        if result.returncode == 0:
            return dict(json.loads(lines[-1]))
        sys.stderr.buffer.writelines(line + b"\n" for line in lines if b'"failed"' in line)
        return {"problem": "FAILED"}

    def hone(self, route: Route, *arguments: object) -> Line:
        with (
            tempfile.NamedTemporaryFile("w", suffix=".json") as config,
            tempfile.TemporaryFile("w+") as notes,
        ):
            json.dump({"devices": [route.entry]}, config)
            config.flush()
            line = self.run(HONE, *arguments, "--json", "--config", config.name, notes=notes)
            notes.seek(0)
            said = notes.read()
        sys.stderr.write(said)
        for fallback in sorted(set(FALLBACKS.findall(said))):
            show("a fallback in the next row", route.name, fallback, "none", "missed")
        self.hone_failed |= "problem" in line or bool(FALLBACKS.search(said))
        return line

    def peer(self, *arguments: object) -> Line:
        return self.run(*PEER, "--device", self.options.peer_device, *arguments)


def show(what: str, who: str, measured: str, target: str = "", verdict: str = "") -> None:
    print(f"| {what} | {who} | {measured} | {target} | {verdict} |", flush=True)


def show_number(what: str, who: str, value: float | str, form: str, target: float | None = None) -> None:
    """A value that is text says why there is no number."""
    wanted = form.format(target) if target else ""
    if isinstance(value, str):
        show(what, who, value, wanted, "not measured")
    else:
        verdict = "" if not target else "met" if value >= target else "missed"
        show(what, who, form.format(value), wanted, verdict)


def speed(line: Line) -> float | str:
    return str(line["problem"]) if "problem" in line else float(line["tokens_per_second"])


def check(session: Session, route: Route) -> None:
    line = session.hone(route, "check", *(("-o", session.options.op) if session.options.op else ()))
    if "problem" in line:
        show("hone check", route.name, line["problem"], "all pass", "missed")
        return
    counts = f"{line['passed']} passed, {line['lacking']} left to the CPU"
    show("hone check", route.name, counts, "all pass", "missed" if line["lacking"] else "met")


def train(session: Session, route: Route, shape: str) -> float | str:
    options = session.options
    sizes = ("-c", options.tokens, "-b", options.tokens * options.sequences, "--steps", options.steps)
    result = speed(session.hone(route, "bench", "--test", "train", "--shape", shape, *sizes))
    show_number(f"LoRA, {shape}", route.name, result, "{:,.0f} tokens/s", TARGETS.get((route.name, shape)))
    return result


def measure_bandwidth(session: Session) -> float | str:
    stated = session.options.bandwidth
    line = {"bytes_per_second": stated * 1e9} if stated else session.peer("--bandwidth")
    gigabytes = str(line["problem"]) if "problem" in line else float(line["bytes_per_second"]) / 1e9
    show_number("memory bandwidth", "as stated" if stated else "PyTorch, copying", gigabytes, "{:,.0f} GB/s")
    return gigabytes


def generate(session: Session, route: Route, gigabytes: float | str) -> None:
    shape, tokens = session.options.generation_shape, session.options.generated
    line = session.hone(route, "bench", "--test", "generate", "--shape", shape, "-n", tokens)
    rate = speed(line)
    show_number(f"generation, {shape}", route.name, rate, "{:,.1f} tokens/s")
    if not isinstance(rate, str) and not isinstance(gigabytes, str):
        share = rate * (line["model_bytes"] - UNREAD_BYTES.get(shape, 0)) / 1e9 / gigabytes
        target = None if route.name == "vulkan" else TARGET_SHARE_OF_BANDWIDTH
        show_number("its share of the bandwidth", route.name, share, "{:.0%}", target)


def train_peer(session: Session, shape: str, eager: Line | None) -> Line:
    """Given the eager run, it times the compiled one, which starts from passes that are known to fit."""
    options = session.options
    arguments = ["--tokens", options.tokens, "--sequences", options.sequences, "--steps", options.steps]
    if eager:
        arguments += ["--compile", "--pass-sequences", eager.get("pass_sequences", options.sequences)]
    line = session.peer("--shape", shape, *arguments)
    passes = f", {line['pass_sequences']} a pass" if "pass_sequences" in line else ""
    who = f"PyTorch, {'compiled' if eager else 'eager'}{passes}"
    show_number(f"LoRA, {shape}", who, speed(line), "{:,.0f} tokens/s")
    return line


def compare(shape: str, route: Route, ours: float | str, peers: list[float | str]) -> None:
    """The better PyTorch run is known only if both were timed."""
    times = [value for value in (ours, *peers) if not isinstance(value, str)]
    ratio = times[0] / max(times[1:]) if len(times) > len(peers) else "a run is missing"
    target = None if route.name == "vulkan" else TARGET_OVER_PEER
    show_number(f"LoRA, {shape}, over the better PyTorch", route.name, ratio, "{:.2f}x", target)


def measure(session: Session) -> None:
    """What takes longest, compiling PyTorch's model, comes last."""
    shapes, plugins = session.options.shapes, session.options.plugins
    routes = [Route(plugin, {"plugin": plugin}) for plugin in plugins]
    others = [
        Route(f"{plugin}, {OTHER_PATHS[plugin][0]}", {"plugin": plugin, **OTHER_PATHS[plugin][1]})
        for plugin in plugins
    ]
    show("what", "who", "measured", "target", "verdict")
    print("| --- " * 5 + "|")
    for route in routes + others:
        check(session, route)
    ours = {(route.name, shape): train(session, route, shape) for route in routes for shape in shapes}
    gigabytes = measure_bandwidth(session)
    for route in routes:
        generate(session, route, gigabytes)
    for route in others:
        train(session, route, shapes[0])
    if session.options.no_peer:
        return
    eager = {shape: train_peer(session, shape, None) for shape in shapes}
    for shape in shapes:
        peers = [speed(eager[shape]), speed(train_peer(session, shape, eager[shape]))]
        for route in routes:
            compare(shape, route, ours[route.name, shape], peers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plugins", nargs="+", choices=OTHER_PATHS)
    parser.add_argument("--pack", type=Path, metavar="FOLDER", help="build, gather, and time nothing")
    parser.add_argument("--minutes", type=float, default=9.5, help="for everything, the build included")
    parser.add_argument("--op", help="check only this op")
    parser.add_argument("--shapes", nargs="+", default=["qwen3-0.6b", "qwen3-1.7b"])
    parser.add_argument("--tokens", type=int, default=2048, help="in a sequence")
    parser.add_argument("--sequences", type=int, default=8, help="in a step")
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--generation-shape", default="llama3-8b")
    parser.add_argument("--generated", type=int, default=128, help="tokens in a round")
    parser.add_argument(
        "--bandwidth", type=float, metavar="GB/S", help="the card's; else PyTorch measures it"
    )
    parser.add_argument("--no-peer", action="store_true", help="leave out PyTorch's training")
    parser.add_argument("--peer-device", default="cuda")
    session = Session(parser.parse_args())
    if session.options.pack:
        pack(build(session.options.plugins), session.options.pack)
        return
    if "HONE" not in os.environ:
        build(session.options.plugins)
    offer_peers_cublas()
    measure(session)
    sys.exit(session.hone_failed)


if __name__ == "__main__":
    main()
