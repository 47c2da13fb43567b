"""A plain HTTP client for the tests, which checks the form of every error."""

import http.client
import json
import socket
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Event(NamedTuple):
    kind: str
    cursor: str | None
    data: dict


class Caller:
    def __init__(self, url, token=None, context=None):
        self.url, self.token, self._context = url, token, context

    def with_token(self, token):
        return Caller(self.url, token, self._context)

    def as_user(self, user, role="user"):
        return self.with_token(self.post("/v1/tokens", {"user": user, "role": role})["token"])

    def connect(self):
        parts = urlsplit(self.url)
        return socket.create_connection((parts.hostname, parts.port), timeout=60)

    @contextmanager
    def open(self, method, path, body=None, headers=None):
        """Give the response with its body unread."""
        host = urlsplit(self.url).netloc
        if self._context:
            connection = http.client.HTTPSConnection(host, timeout=60, context=self._context)
        else:
            connection = http.client.HTTPConnection(host, timeout=60)
        headers = ({"Authorization": f"Bearer {self.token}"} if self.token else {}) | (
            headers or {}
        )
        if isinstance(body, dict | list):
            body = json.dumps(body).encode()
        with closing(connection):
            connection.request(method, path, body, headers)
            with connection.getresponse() as response:
                yield response

    def send(self, method, path, body=None, headers=None):
        with self.open(method, path, body, headers) as response:
            reply = Reply(response.status, response.headers, response.read())
        if reply.status >= 400 and method != "HEAD":
            assert reply.headers["Content-Type"] == "application/problem+json", reply
            assert reply.json["status"] == reply.status
            assert reply.json["title"] and reply.json["code"] and reply.json["detail"]
        return reply

    def call(self, method, path, body=None, headers=None):
        reply = self.send(method, path, body, headers)
        assert reply.status in (200, 201), reply
        return reply.json if reply.headers["Content-Type"] == "application/json" else reply.body

    def get(self, path):
        return self.call("GET", path)

    def post(self, path, body=None, headers=None):
        return self.call("POST", path, body, headers)

    def problem(self, status, method, path, body=None, headers=None):
        reply = self.send(method, path, body, headers)
        assert reply.status == status, reply
        return reply.json

    def pages(self, path):
        pages = [self.get(path)]
        while cursor := pages[-1]["next"]:
            pages.append(self.get(f"{path}{'&' if '?' in path else '?'}cursor={cursor}"))
        return [page["items"] for page in pages]

    def items(self, path):
        return [item for page in self.pages(path) for item in page]

    def submit(self, **options):
        return self.post("/v1/jobs", options)["id"]

    def finished(self, job_id):
        job = self.get(f"/v1/jobs/{job_id}?wait=60s")
        assert job["finished_at"], job
        return job

    def run(self, **options):
        """The output of a job that must succeed."""
        job = self.finished(self.submit(**options))
        assert job["state"] == "succeeded", job
        return self.get(f"/v1/jobs/{job['id']}/output")


def read_events(response):
    """Whole events only, until the stream ends."""
    assert response.status == 200, response.read()
    assert response.headers.get_content_type() == "text/event-stream"
    fields = {}
    while (line := response.readline()).endswith(b"\n"):
        if line == b"\n":
            yield Event(fields["event"], fields.get("id"), json.loads(fields["data"]))
            fields = {}
        else:
            name, _, value = line.decode().partition(":")
            fields[name] = value.strip()
