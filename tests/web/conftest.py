import threading

import pytest

from ladida.web import server
from ladida.web.studio import Studio


@pytest.fixture
def serve():
    """Starts a real server on loopback, and returns its port."""
    started = []

    def serving(model, path=None, token=None):
        listener, running = server.listen("127.0.0.1", 0), server.server(Studio(model, path), token)
        started.append((running, thread := threading.Thread(target=running.run, args=([listener],))))
        thread.start()
        return listener.getsockname()[1]

    yield serving
    for running, thread in started:
        running.should_exit = True
        thread.join()
