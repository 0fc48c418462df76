import http.server
import threading
from functools import partial
from types import SimpleNamespace

import pytest
from PIL import Image


@pytest.fixture
def make_folder(tmp_path):
    """make_folder("train", "abc"): one flat grey image per class, of shade 10, 20, 30, …"""

    def make(name, classes, size=(4, 4), mode="L"):
        for place, class_name in enumerate(classes):
            (tmp_path / name / class_name).mkdir(parents=True)
            image = Image.new("L", size, 10 * (place + 1)).convert(mode)
            image.save(tmp_path / name / class_name / "0.png")
        return tmp_path / name

    return make


@pytest.fixture
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("ADEQUACY_DATA", str(tmp_path / "datasets"))
    (tmp_path / "datasets").mkdir()
    return tmp_path / "datasets"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A publisher on the loopback interface: serves `folder` at `url`, and records `requests`."""
    folder, requests = tmp_path / "published", []
    folder.mkdir()
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(folder=folder, url=f"http://127.0.0.1:{httpd.server_port}/", requests=requests)
        httpd.shutdown()
