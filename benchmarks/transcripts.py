"""Seeded JSONL shaped like a coding agent's transcript, in which no text repeats."""

import json
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import numpy as np

_START = datetime(2026, 1, 1, tzinfo=UTC)


def write_transcript(path: Path, size: int, seed: int = 0) -> Path:
    """Records alternate between a model's tool call and the tool's output, of 0.1 to 30 kB."""
    rng, numbers = Random(seed), np.random.default_rng(seed)
    letters = "eeeetttaaooiinnsshrrdlcumwfgypbvk"
    words = ["".join(rng.choices(letters, k=rng.randint(2, 9))) for _ in range(20_000)]
    vocabulary = np.array([word + rng.choice("         \n,.") for word in words], dtype=object)
    frequency = np.cumsum(1 / np.arange(1, len(words) + 1))  # Zipf's law.

    def prose(count: int) -> str:
        return "".join(vocabulary[frequency.searchsorted(numbers.random(count) * frequency[-1])])

    def identifier() -> str:
        return str(uuid.UUID(int=rng.getrandbits(128)))

    written = step = 0
    with path.open("w") as file:
        while written < size:
            if step % 400 == 0:
                session, parent = identifier(), None
            if step % 2 == 0:
                call = f"toolu_{rng.getrandbits(96):x}"
                use = {"type": "tool_use", "id": call, "name": "Bash", "input": {"cmd": prose(8)}}
                message = {
                    "role": "assistant",
                    "content": [{"type": "text", "text": prose(rng.randint(10, 120))}, use],
                    "usage": {"input_tokens": rng.randrange(10**5), "output_tokens": 200},
                }
            else:
                output = prose(min(20 + int(rng.lognormvariate(6, 1)), 5000))
                result = {"type": "tool_result", "tool_use_id": call, "content": output}
                message = {"role": "user", "content": [result]}
            record = {
                "parentUuid": parent,
                "sessionId": session,
                "cwd": "/srv/project",
                "type": message["role"],
                "message": message,
                "uuid": (parent := identifier()),
                "timestamp": (_START + timedelta(seconds=step)).isoformat(),
            }
            written += file.write(json.dumps(record) + "\n")
            step += 1
    return path
