"""Checks Reeve's wire formats with the makers' own SDKs.

    sdk_check.py read API URL   streams one answer from URL, and prints it as JSON
    sdk_check.py validate API   judges each request body on stdin, one a line

Each SDK is imported where it is used, since each takes seconds to load.
"""

import json
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

from pydantic import TypeAdapter

Body = dict[str, Any]
T = TypeVar("T")

HELLO: Any = [{"role": "user", "content": "Hello"}]


@dataclass
class Answer:
    """What an SDK made of a stream."""

    thinking: str = ""
    text: str = ""
    calls: list[str] = field(default_factory=list)
    tokens: tuple[int, int] = (0, 0)

    def call(self, name: str, arguments: Mapping[str, Any]) -> None:
        """Note a call to the tool that takes a path."""
        self.calls.append(f"{name} {arguments['path']}")


def given(value: T | None) -> T:
    """Return a member that an SDK holds optional, and that the fake must send."""
    if value is None:
        raise ValueError("the stream lacks a member")
    return value


def read_anthropic(url: str) -> Answer:
    """Read Messages, with every event checked against its type."""
    import anthropic

    client = anthropic.Anthropic(base_url=url, api_key="key", _strict_response_validation=True)
    with client.messages.stream(model="m", max_tokens=100, messages=HELLO) as stream:
        message = stream.get_final_message()
    answer = Answer(tokens=(message.usage.input_tokens, message.usage.output_tokens))
    for block in message.content:
        if block.type == "thinking":
            answer.thinking += block.thinking
        elif block.type == "text":
            answer.text += block.text
        else:
            assert block.type == "tool_use"
            answer.call(block.name, block.input)
    return answer


def read_openai(url: str) -> Answer:
    """Read Responses, with every event checked against its type."""
    import openai

    client = openai.OpenAI(base_url=url, api_key="key", _strict_response_validation=True)
    answer = Answer()
    with client.responses.stream(model="m", input=HELLO) as stream:
        for event in stream:
            if event.type == "response.reasoning_summary_text.delta":
                answer.thinking += event.delta
            elif event.type == "response.output_text.delta":
                answer.text = event.snapshot
        response = stream.get_final_response()
    for item in response.output:
        if item.type == "function_call":
            answer.call(item.name, json.loads(item.arguments))
    usage = given(response.usage)
    answer.tokens = (usage.input_tokens, usage.output_tokens)
    return answer


def read_compat(url: str) -> Answer:
    """Read Chat Completions, with every chunk checked against its type."""
    import openai

    client = openai.OpenAI(base_url=url, api_key="key", _strict_response_validation=True)
    with client.chat.completions.stream(
        model="m", messages=HELLO, stream_options={"include_usage": True}
    ) as stream:
        completion = stream.get_final_completion()
    message, usage = completion.choices[0].message, given(completion.usage)
    answer = Answer(
        given(message.model_extra)["reasoning_content"],
        given(message.content),
        tokens=(usage.prompt_tokens, usage.completion_tokens),
    )
    for call in given(message.tool_calls):
        answer.call(call.function.name, json.loads(call.function.arguments))
    return answer


def read_google(url: str) -> Answer:
    """Read Gemini."""
    from google import genai

    client = genai.Client(api_key="key", http_options={"base_url": url})
    answer = Answer()
    for chunk in client.models.generate_content_stream(model="m", contents="Hello"):
        for part in given(given(given(chunk.candidates)[0].content).parts):
            if part.function_call:
                answer.call(given(part.function_call.name), given(part.function_call.args))
            elif part.thought:
                answer.thinking += given(part.text)
            else:
                answer.text += given(part.text)
        if usage := chunk.usage_metadata:
            answer.tokens = (
                given(usage.prompt_token_count),
                given(usage.candidates_token_count) + given(usage.thoughts_token_count),
            )
    return answer


def read_ollama(url: str) -> Answer:
    """Read Ollama's chat, from the model that it lists as able to use tools."""
    import ollama

    client = ollama.Client(host=url)
    names = (given(m.model) for m in client.list().models)
    model = next(name for name in names if "tools" in given(client.show(name).capabilities))
    answer = Answer()
    for chunk in client.chat(model=model, messages=HELLO, stream=True):
        answer.thinking += chunk.message.thinking or ""
        answer.text += given(chunk.message.content)
        for call in chunk.message.tool_calls or []:
            answer.call(call.function.name, call.function.arguments)
        if chunk.done:
            answer.tokens = (given(chunk.prompt_eval_count), given(chunk.eval_count))
    return answer


def require_kept(sent: object, kept: object, path: str = "body") -> None:
    """Raise if validation dropped a member of sent, as it does with unknown ones.

    This also drains the iterables that pydantic validates lazily.
    """
    if isinstance(sent, dict) and isinstance(kept, Mapping):
        for key, value in sent.items():
            if key not in kept:
                raise ValueError(f"{path}.{key} is unknown")
            require_kept(value, kept[key], f"{path}.{key}")
    elif isinstance(sent, list) and isinstance(kept, Iterable):
        for i, (value, checked) in enumerate(zip(sent, kept, strict=True)):
            require_kept(value, checked, f"{path}.{i}")


def validate_typed(params: type, body: Body) -> None:
    """Validate against a TypedDict."""
    adapter: TypeAdapter[object] = TypeAdapter(params)
    require_kept(body, adapter.validate_python(body))


def validate_anthropic(body: Body) -> None:
    """Validate a Messages request."""
    from anthropic.types.message_create_params import MessageCreateParamsStreaming

    validate_typed(MessageCreateParamsStreaming, body)


def validate_openai(body: Body) -> None:
    """Validate a Responses request."""
    from openai.types.responses.response_create_params import (
        ResponseCreateParamsStreaming,
    )

    validate_typed(ResponseCreateParamsStreaming, body)


def validate_compat(body: Body) -> None:
    """Validate a Chat Completions request, but for the field that other servers add."""
    from openai.types.chat.completion_create_params import (
        CompletionCreateParamsStreaming,
    )

    for message in body["messages"]:
        message.pop("reasoning_content", None)
    validate_typed(CompletionCreateParamsStreaming, body)


def validate_google(body: Body) -> None:
    """Validate a Gemini request. Its types refuse unknown members themselves."""
    from google.genai import types

    members: dict[str, Any] = {
        "contents": list[types.Content],
        "systemInstruction": types.Content,
        "tools": list[types.Tool],
        "generationConfig": types.GenerationConfig,
    }
    for key, value in body.items():
        TypeAdapter(members[key]).validate_json(json.dumps(value))


def validate_ollama(body: Body) -> None:
    """Validate an Ollama request, but for the fields that only its Go client has."""
    import ollama
    from ollama._types import ChatRequest

    del body["truncate"], body["shift"]
    require_kept(body["options"], ollama.Options(**body["options"]).model_dump())
    for message in body["messages"]:
        message.pop("tool_call_id", None)
        for call in message.get("tool_calls", []):
            del call["id"], call["function"]["index"]
        images = [ollama.Image(value=image) for image in message.get("images", [])]
        require_kept(message, ollama.Message(**message | {"images": images}).model_dump())
    require_kept(dict.fromkeys(body), ChatRequest(**body).model_dump())


APIS: dict[str, tuple[Callable[[str], Answer], Callable[[Body], None]]] = {
    "anthropic": (read_anthropic, validate_anthropic),
    "openai": (read_openai, validate_openai),
    "compat": (read_compat, validate_compat),
    "google": (read_google, validate_google),
    "ollama": (read_ollama, validate_ollama),
}


def main(command: str, api: str, url: str = "") -> None:
    """Run one command."""
    read, validate = APIS[api]
    if command == "read":
        print(json.dumps(asdict(read(url))))
        return
    for line in sys.stdin:
        try:
            validate(json.loads(line))
        except ValueError as error:
            print(" ".join(str(error).split()))
        else:
            print("valid")


if __name__ == "__main__":
    main(*sys.argv[1:])
