"""Reads a pool's snapshot with pickle and, where that is installed, with PyTorch's own tool.

usage: check_snapshot.py MEMORY_OTHER_PROCESS cpu|GPU_INDEX
"""

import importlib.util
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "snapshot.pickle"
    subprocess.run([sys.argv[1], sys.argv[2], "snapshot", path], check=True)
    snapshot = pickle.loads(path.read_bytes())

blocks = {}
for segment in snapshot["segments"]:
    address = segment["address"]
    for block in segment["blocks"]:
        assert block["address"] == address
        address += block["size"]
        if block["frames"]:
            blocks[block["frames"][0]["filename"]] = block
    assert address == segment["address"] + segment["total_size"]

assert {name: (block["state"], block["requested_size"]) for name, block in blocks.items()} == {
    "earlier.cpp": ("active_allocated", 100),
    "live.cpp": ("active_allocated", 3_000_000),
    "pending.cpp": ("active_pending_free", 4 << 20),
}
assert [frame["name"] for frame in blocks["live.cpp"]["frames"][1:]] == ["attention", "<b>café</b>"]
events = snapshot["device_traces"][-1]
assert [(event["action"], event["size"]) for event in events] == [
    ("alloc", 3_000_000),
    ("alloc", 4 << 20),
    ("free_requested", 4 << 20),
    ("free_completed", 4 << 20),
    ("oom", 1 << 40),
]
assert events[0]["addr"] == blocks["live.cpp"]["address"]

if importlib.util.find_spec("torch"):
    from torch.cuda import _memory_viz

    print(_memory_viz.segsum(snapshot), _memory_viz.trace(snapshot))
    assert "live.cpp:2" in _memory_viz.memory(snapshot, format_flamegraph=str)
