"""Services in Python threads, for what no emulator does. They follow the providers' REST APIs."""

import hashlib
import json
import re
import ssl
import subprocess
import threading
import time
from dataclasses import dataclass
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

from tests.cloud.servers import AZURE_KEY, BUCKET, SECRET


@dataclass
class Request:
    method: str
    key: str
    query: dict
    headers: dict
    body: bytes

    @property
    def is_commit(self):
        return self.method == "PUT" and re.search(r"/\d{20}\.json$", self.key) is not None


@dataclass
class Blob:
    content: bytes
    time: float

    @property
    def etag(self):
        return f'"{hashlib.md5(self.content).hexdigest()}"'


def make_certificate(directory):
    """A new key, and a certificate for loopback, in one file."""
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "-", *subject]
    file = directory / "test.pem"
    file.write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    return file


def xml(**fields):
    return "".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in fields.items())


class Mock:
    """`meddle(request, serve)` gives each answer: a status, headers and a body, or else None."""

    root = f"/{BUCKET}"
    page_size = 1000

    def __init__(self, certificate=None):
        self.objects = {}
        self.requests = []
        self.meddle = lambda request, serve: serve(request)
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler(), False)
        self._server.request_queue_size = 128
        self._server.server_bind()
        self._server.server_activate()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, request):
        with self._lock:
            return self.serve(request)

    def _handler(self):
        mock = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self):
                url = urlsplit(self.path)
                request = Request(
                    self.command,
                    unquote(url.path).removeprefix(mock.root).removeprefix("/"),
                    dict(parse_qsl(url.query, keep_blank_values=True)),
                    {name.lower(): value for name, value in self.headers.items()},
                    self.rfile.read(int(self.headers.get("content-length", 0))),
                )
                mock.requests.append(request)
                answer = mock.meddle(request, mock._serve)
                self.close_connection = answer is None
                if answer is not None:
                    status, headers, body = answer
                    body = body.encode() if isinstance(body, str) else body
                    self.send_response(status)
                    for name, value in ({"Content-Length": len(body)} | headers).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(b"" if self.command == "HEAD" else body)
                    self.close_connection = headers.get("Content-Length", 0) > len(body)

            do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

            def log_message(self, *_):
                pass

        return Handler

    def page(self, query, first, most):
        """The keys under a prefix from one on, and the first of the next page."""
        prefix, is_deep = query.get("prefix", ""), not query.get("delimiter")
        keys = sorted(
            key
            for key in self.objects
            if key.startswith(prefix)
            and (is_deep or "/" not in key[len(prefix) :])
            and key >= first
        )
        most = min(int(most), self.page_size)
        return keys[:most], "".join(keys[most : most + 1])

    def read(self, blob, wanted, headers):
        headers |= {"ETag": blob.etag, "Last-Modified": formatdate(blob.time, usegmt=True)}
        if not wanted:
            return 200, headers, blob.content
        first, last = wanted.removeprefix("bytes=").split("-")
        if not first or int(first) >= len(blob.content):
            return self.error(416, "InvalidRange")
        body = blob.content[int(first) : int(last) + 1]
        span = f"bytes {first}-{int(first) + len(body) - 1}/{len(blob.content)}"
        return 206, headers | {"Content-Range": span}, body


class S3(Mock):
    """It takes any signature, and like Azure refuses ranges that count from the end."""

    uri = f"s3://{BUCKET}/t"

    def __init__(self, certificate=None):
        super().__init__(certificate)
        self.uploads = {}
        self.options = {
            "endpoint": self.url,
            "allow_http": True,
            "access_key_id": "tester",
            "secret_access_key": SECRET,
        }

    @staticmethod
    def error(status, code, message="refused", **headers):
        return status, headers, f"<Error>{xml(Code=code, Message=message)}</Error>"

    def serve(self, request):
        key, query = request.key, request.query
        if "list-type" in query:
            return self.list(query)
        if "uploads" in query or "uploadId" in query:
            return self.upload(request)
        if request.method == "PUT":
            if request.headers.get("if-none-match") == "*" and key in self.objects:
                return self.error(412, "PreconditionFailed")
            self.objects[key] = Blob(request.body, time.time())
            return 200, {"ETag": self.objects[key].etag}, ""
        if request.method == "DELETE":
            self.objects.pop(key, None)
            return 204, {}, ""
        if key not in self.objects:
            return self.error(404, "NoSuchKey")
        return self.read(self.objects[key], request.headers.get("range"), {})

    def list(self, query):
        first = query.get("continuation-token") or query.get("start-after", "") + "\0"
        keys, following = self.page(query, first, query["max-keys"])
        body = xml(IsTruncated=str(bool(following)).lower(), NextContinuationToken=following)
        for key in keys:
            blob = self.objects[key]
            modified = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(blob.time))
            fields = xml(Key=key, Size=len(blob.content), ETag=blob.etag, LastModified=modified)
            body += f"<Contents>{fields}</Contents>"
        return 200, {}, f"<ListBucketResult>{body}</ListBucketResult>"

    def upload(self, request):
        if "uploads" in request.query:
            name = f"upload-{len(self.requests)}"
            self.uploads[name] = {}
            return (
                200,
                {},
                f"<InitiateMultipartUploadResult>{xml(UploadId=name)}</InitiateMultipartUploadResult>",
            )
        if request.query["uploadId"] not in self.uploads:
            return self.error(404, "NoSuchUpload")
        if request.method == "PUT":
            self.uploads[request.query["uploadId"]][int(request.query["partNumber"])] = request.body
            return 200, {"ETag": '"part"'}, ""
        parts = [body for _, body in sorted(self.uploads.pop(request.query["uploadId"]).items())]
        if request.method == "DELETE":
            return 204, {}, ""
        if any(len(part) < 5 << 20 for part in parts[:-1]):
            return self.error(400, "EntityTooSmall")
        self.objects[request.key] = Blob(b"".join(parts), time.time())
        return 200, {}, "<CompleteMultipartUploadResult></CompleteMultipartUploadResult>"


class HierarchicalAzure(Mock):
    """An account with a hierarchical namespace, whose Blob endpoint shows directories as blobs."""

    root = f"/tester/{BUCKET}"
    uri = f"abfss://{BUCKET}@tester.dfs.core.windows.net/t"

    def __init__(self, certificate=None):
        super().__init__(certificate)
        self.directories = set()
        self.options = {
            "endpoint": f"{self.url}/tester",
            "allow_http": True,
            "account_key": AZURE_KEY,
        }

    @staticmethod
    def error(status, code, message="refused"):
        headers = {"x-ms-error-code": code, "Content-Type": "application/xml"}
        return status, headers, f"<Error>{xml(Code=code, Message=message)}</Error>"

    def make_directory(self, key):
        while key:
            self.directories.add(key)
            self.objects.setdefault(key, Blob(b"", time.time()))
            key = key.rpartition("/")[0]

    def serve(self, request):
        key = request.key
        if request.query.get("comp") == "list":
            return self.list(request.query)
        if request.method == "PUT":
            if request.headers.get("if-none-match") == "*" and key in self.objects:
                return self.error(409, "BlobAlreadyExists")
            self.make_directory(key.rpartition("/")[0])
            self.objects[key] = Blob(request.body, time.time())
            return (
                201,
                self.read(self.objects[key], None, {"x-ms-request-server-encrypted": "true"})[1],
                "",
            )
        if key not in self.objects:
            return self.error(404, "BlobNotFound")
        if request.method == "DELETE":
            if any(other.startswith(f"{key}/") for other in self.objects):
                return self.error(409, "DirectoryIsNotEmpty")
            del self.objects[key]
            return 202, {}, ""
        headers = {
            "x-ms-blob-type": "BlockBlob",
            "x-ms-creation-time": formatdate(self.objects[key].time, usegmt=True),
            "x-ms-server-encrypted": "true",
        }
        headers |= {"x-ms-meta-hdi_isfolder": "true"} if key in self.directories else {}
        return self.read(self.objects[key], request.headers.get("x-ms-range"), headers)

    def list(self, query):
        """It ignores `startFrom`, and lists directories among the blobs."""
        keys, following = self.page(query, query.get("marker", ""), query["maxresults"])
        body = ""
        for key in keys:
            blob = self.objects[key]
            properties = {
                "Last-Modified": formatdate(blob.time, usegmt=True),
                "Etag": blob.etag.strip('"'),
                "Content-Length": len(blob.content),
                "ResourceType": "directory" if key in self.directories else "file",
            }
            marks = xml(hdi_isfolder="true") if key in self.directories else ""
            body += f"<Blob>{xml(Name=key)}<Properties>{xml(**properties)}</Properties>"
            body += f"<Metadata>{marks}</Metadata></Blob>"
        return (
            200,
            {},
            f"<EnumerationResults><Blobs>{body}</Blobs>{xml(NextMarker=following)}</EnumerationResults>",
        )


def json_answer(**fields):
    return 200, {"Content-Type": "application/json"}, json.dumps(fields)


def role_answer(action, key, expires):
    """What STS says when it grants a role."""
    until = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(expires))
    given = xml(AccessKeyId=key, SecretAccessKey="s", SessionToken="t", Expiration=until)
    return (
        200,
        {},
        f"<Response><{action}Result><Credentials>{given}</Credentials></{action}Result></Response>",
    )
