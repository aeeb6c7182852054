#!/usr/bin/env python3
"""Runs clang-tidy on a configured unity build, so that each library's headers are parsed once per target."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# The commands are GCC's. The analyzer's default depth costs seconds for every test body.
COMPILER_ARGUMENTS = [
    "-Wno-unknown-warning-option",
    "-Xclang",
    "-analyzer-config",
    "-Xclang",
    "mode=shallow,max-nodes=10000",
]


def prepare(entry: dict[str, str], copy: Path) -> dict[str, str]:
    """The analyzer follows paths in included sources only if the including file's name holds "UnifiedSource"."""
    source = Path(entry["file"])
    if source.parent.name != "Unity":
        return entry
    includes = [line for line in source.read_text().splitlines() if line.startswith("#include")]
    copy.write_text("".join(f"{line}  // NOLINT(bugprone-suspicious-include)\n" for line in includes))
    arguments = entry["command"].rpartition(" -c ")[0]
    return {**entry, "file": str(copy), "command": f"{arguments} -c {copy}"}


def passes(entry: dict[str, str], name: str, database: Path) -> bool:
    start = time.monotonic()
    command = ["clang-tidy", "--quiet", f"-p={database}", f"--config-file={ROOT / '.clang-tidy'}", entry["file"]]
    command += [f"--extra-arg={argument}" for argument in COMPILER_ARGUMENTS]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    findings = done.stdout + done.stderr if done.returncode else ""
    print(f"{findings}clang-tidy {name}: {time.monotonic() - start:.0f} s", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("parts", nargs="*", help="check only files whose path holds one of these, such as src/formats")
    arguments = parser.parse_args()

    entries = json.loads((arguments.build / "compile_commands.json").read_text())
    entries = [entry for entry in entries if any(part in entry["file"] for part in arguments.parts or [""])]
    if not entries:
        parser.error("no file matches")
    names = [os.path.relpath(entry["file"]) for entry in entries]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 8)) as pool:
        database = Path(folder)
        entries = [prepare(entry, database / f"UnifiedSource{index}.cpp") for index, entry in enumerate(entries)]
        (database / "compile_commands.json").write_text(json.dumps(entries))
        results = list(pool.map(passes, entries, names, [database] * len(entries)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
