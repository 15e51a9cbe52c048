"""Serves all-MiniLM-L6-v2 at /v1/embeddings, and prints its port.

Usage: embed.py FOLDER, which has the files of Xenova/all-MiniLM-L6-v2.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from tokenizers import Tokenizer

folder = Path(sys.argv[1])
tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
model = onnxruntime.InferenceSession(str(folder / "onnx/model.onnx"), options)


def embed(text: str) -> tuple[list[float], int]:
    """Returns the mean of the vectors of a text's tokens, and their number."""
    ids = np.array([tokenizer.encode(text, padding=None).ids], dtype=np.int64)
    inputs = {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.zeros_like(ids),
    }
    return model.run(None, inputs)[0][0].mean(axis=0).tolist(), ids.size


class Handler(BaseHTTPRequestHandler):
    """Speaks OpenAI's format."""

    def do_POST(self) -> None:
        """Embeds each text of the request."""
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        results = [embed(text) for text in request["input"]]
        data = [{"index": i, "embedding": vector} for i, (vector, _) in enumerate(results)]
        self.send_response(200 if self.path == "/v1/embeddings" else 404)
        self.end_headers()
        self.wfile.write(
            json.dumps(
                {"data": data, "usage": {"prompt_tokens": sum(n for _, n in results)}}
            ).encode()
        )


server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
