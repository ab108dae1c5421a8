"""A loopback server for OpenAI's chat completions, Vertex AI's generateContent, and Google's token exchange."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

MODEL, KEY, ACCESS_TOKEN = "scripted-model", "provider-key-5d41402abc4b", "ya29.access-token-7d793037a076"
USAGE, THOUGHTS, SIGNATURE = (100, 20), 15, "c2lnbmF0dXJl"
PATHS = {
    "/v1/chat/completions": "openai",
    f"/v1beta1/projects/lab/locations/global/publishers/google/models/{MODEL}:generateContent": "vertex",
}


@dataclass
class Call:
    name: str
    arguments: object


def call(name, /, **arguments):
    return Call(name, arguments)


@dataclass
class Raw:
    """An answer that is no completion."""

    status: int = 200
    body: str = '{"error": {"message": "Try later."}}'
    headers: dict = field(default_factory=dict)
    delay: float = 0


def _openai(reply):
    if isinstance(reply, str):
        message = {"content": reply}
    else:
        texts = [each.arguments if isinstance(each.arguments, str) else json.dumps(each.arguments) for each in reply]
        calls = [
            {"id": f"call_{time.time_ns()}_{at}", "type": "function", "function": {"name": c.name, "arguments": text}}
            for at, (c, text) in enumerate(zip(reply, texts, strict=True))
        ]
        message = {"content": None, "tool_calls": calls}
    finish = "stop" if isinstance(reply, str) else "tool_calls"
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": MODEL,
        "choices": [{"index": 0, "finish_reason": finish, "message": {"role": "assistant", **message}}],
        "usage": {"prompt_tokens": USAGE[0], "completion_tokens": USAGE[1], "total_tokens": sum(USAGE)},
    }


def _vertex(reply):
    calls = () if isinstance(reply, str) else reply
    parts = [{"functionCall": {"name": each.name, "args": each.arguments}} for each in calls] or [{"text": reply}]
    parts[0]["thoughtSignature"] = SIGNATURE
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": USAGE[0],
            "candidatesTokenCount": USAGE[1] - THOUGHTS,
            "thoughtsTokenCount": THOUGHTS,
            "totalTokenCount": sum(USAGE),
        },
        "modelVersion": MODEL,
    }


def _follows_openai(request):
    """Each call is answered at once, by its id."""
    waiting = []
    for message in request["messages"]:
        if message["role"] == "tool":
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return False
        else:
            waiting = [each["id"] for each in message.get("tool_calls", ())]
    return request["model"] == MODEL and not waiting


def _follows_vertex(request):
    """Calls come back with their signature, and the next turn holds an answer to each and nothing else."""
    turns = [content["parts"] for content in request["contents"]]
    for parts, following in zip(turns, [*turns[1:], []], strict=True):
        calls = [part["functionCall"]["name"] for part in parts if "functionCall" in part]
        answers = [part.get("functionResponse", {}).get("name") for part in following]
        if calls and (answers != calls or parts[0].get("thoughtSignature") != SIGNATURE):
            return False
    return "maxOutputTokens" in request["generationConfig"]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        provider, body = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path == "/token":
            reply = provider.token or Raw(body=json.dumps({"access_token": ACCESS_TOKEN, "expires_in": 3600}))
        elif protocol := PATHS.get(self.path):
            provider.bodies.append(body)
            provider.headers.append({name.lower(): value for name, value in self.headers.items()})
            reply = provider.script.pop(0) if provider.script else Raw(400, '{"error": {"message": "No script."}}')
            if not (_follows_openai if protocol == "openai" else _follows_vertex)(json.loads(body)):
                reply = Raw(400, '{"error": {"message": "The request breaks the protocol."}}')
            reply = reply() if callable(reply) else reply
            if not isinstance(reply, Raw):
                complete = _openai if protocol == "openai" else _vertex
                reply = Raw(body=json.dumps(complete([reply] if isinstance(reply, Call) else reply)))
        else:
            provider.strays.append(self.path)
            reply = Raw(404)
        time.sleep(reply.delay)
        with suppress(OSError):
            self.send_response(reply.status)
            content = reply.body.encode()
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(content),
                **reply.headers,
            }.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


class Provider(ThreadingHTTPServer):
    """Each request takes the next of `script`: a text, calls of tools, a `Raw`, or a function that gives one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.play()

    def play(self, *script):
        self.script, self.bodies, self.headers, self.strays, self.token = list(script), [], [], [], None

    @property
    def sent(self):
        return "\n".join(self.bodies)

    @property
    def answers(self):
        """What the tools told the model, as its last request has it."""
        body = json.loads(self.bodies[-1])
        if "messages" in body:
            return [json.loads(each["content"]) for each in body["messages"] if each["role"] == "tool"]
        parts = (part for content in body["contents"] for part in content["parts"] if "functionResponse" in part)
        return [json.loads(*part["functionResponse"]["response"].values()) for part in parts]

    def variables(self, protocol="openai", folder=None):
        settings = {"MODEL": MODEL, "URL": f"{self.url}/v1", "KEY": KEY}
        if protocol == "vertex":
            account = {"type": "service_account", "client_email": "tests@lab.invalid", "token_uri": f"{self.url}/token"}
            (file := folder / "account.json").write_text(json.dumps(account | {"private_key": _private_key()}))
            settings |= {"PROVIDER": "vertex", "URL": self.url, "PROJECT": "lab", "CREDENTIALS": str(file), "KEY": ""}
        return {f"REPROOF_ASSISTANT_{name}": value for name, value in settings.items()} | {"no_proxy": "127.0.0.1"}


@cache
def _private_key():
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return rsa.generate_private_key(65537, 2048).private_bytes(*form).decode()


@contextmanager
def providing():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield provider
        finally:
            provider.shutdown()
