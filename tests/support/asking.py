"""A client of the model server."""

import http.client
import json
from contextlib import closing

JSON = "application/json"


def connect(url):
    return closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=60))


def ask(url, body=None, kind=JSON, path="/invocations"):
    with connect(url) as connection:
        content = json.dumps(body) if isinstance(body, dict) else body
        connection.request("POST" if body else "GET", path, content, {"Content-Type": kind})
        reply = connection.getresponse()
        return reply.status, reply.read().decode()
