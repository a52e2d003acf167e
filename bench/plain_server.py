"""TensorFlow behind Python's own HTTP server, to compare `tfuse serve` with: `plain_server.py SAVED_MODEL PORT`."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import tensorflow as tf


def main() -> None:
    model = tf.saved_model.load(sys.argv[1])
    signature = model.signatures["serving_default"]
    [(name, spec)] = signature.structured_input_signature[1].items()

    class Handler(BaseHTTPRequestHandler):
        # Connections stay open, and a reply is one packet that leaves at once.
        protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, -1

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            [output] = signature(**{name: tf.constant(request["instances"], spec.dtype)}).values()
            body = json.dumps({"predictions": output.numpy().tolist()}).encode()
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    ThreadingHTTPServer.request_queue_size = 1024
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()


if __name__ == "__main__":
    main()
