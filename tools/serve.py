"""Serve a built site to this computer alone: make serve [PORT=8000]"""

import sys
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Handler(SimpleHTTPRequestHandler):
    # A browser refuses these under any other type, and the system's own table may have another.
    extensions_map = SimpleHTTPRequestHandler.extensions_map | {
        ".js": "text/javascript",
        ".mjs": "text/javascript",
        ".wasm": "application/wasm",
    }

    def handle(self) -> None:
        with suppress(ConnectionError):  # The reader pressed Stop, or left the page.
            super().handle()

    def log_message(self, *args: object) -> None:
        pass


def site_server(folder: Path, port: int) -> ThreadingHTTPServer:
    """A server that has yet to be started. Port 0 takes any free one."""
    return ThreadingHTTPServer(("127.0.0.1", port), partial(Handler, directory=folder))


if __name__ == "__main__":
    folder, port = sys.argv[1:]
    try:
        server = site_server(Path(folder), int(port))
    except OSError as error:
        sys.exit(f"Port {port}: {error.strerror}. Choose another, as in: make serve PORT=8080")
    print(f"The book is at http://127.0.0.1:{server.server_port}/ until Ctrl-C.", flush=True)
    with server, suppress(KeyboardInterrupt):
        server.serve_forever()
