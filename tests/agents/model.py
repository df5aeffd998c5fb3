"""A scripted model: it asks an agent for one step a turn, and then says "done".

Usage: model.py FOLDER. It speaks the Anthropic, OpenAI and Gemini protocols on port 8000.
FOLDER/steps.json lists the steps, and is read for each request. A step is a shell command, or
{"name", "arguments"} for another tool, with "namespace" where the protocol has one.
FOLDER/results.json gets what the agent answered to each step, and FOLDER/requests the path of
every request.
"""
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8000
SHELL_TOOLS = {
    "exec_command": lambda command: {"cmd": command, "yield_time_ms": 30000},
    "Bash": lambda command: {"command": command, "description": "step"},
    "bash": lambda command: {"command": command, "description": "step"},
    "exec": lambda command: {"command": command},
    "run_commands": lambda command: {"commands": [command]},
    "run_shell_command": lambda command: {"command": command},
}


def text_of(content):
    if isinstance(content, list):
        return "\n".join(text_of(part) for part in content)
    if isinstance(content, dict):
        return content.get("text") or json.dumps(content)
    return str(content or "")


def next_call(folder, tools, results):
    """The next step as {"id", "name", "arguments"}, or None when there is only text to give."""
    shell = next((name for name in SHELL_TOOLS if name in tools), None)
    if shell is None:  # The agent wants a title, a summary or the like.
        return None
    steps = json.loads((folder / "steps.json").read_text())
    (folder / "results.new").write_text(json.dumps(results[:len(steps)]))
    (folder / "results.new").replace(folder / "results.json")
    if len(results) == len(steps) and "submit_and_exit" in tools:
        return {"id": "call_last", "name": "submit_and_exit",
                "arguments": {"summary": "All the steps are done.", "verified": True}}
    if len(results) >= len(steps):
        return None
    step = steps[len(results)]
    if isinstance(step, str):
        step = {"name": shell, "arguments": SHELL_TOOLS[shell](step)}
    return {"id": f"call_{len(results)}", **step}


def anthropic_messages(folder, request):
    results = [text_of(block.get("content"))
               for message in request["messages"] if isinstance(message["content"], list)
               for block in message["content"] if block["type"] == "tool_result"]
    call = next_call(folder, [tool.get("name") for tool in request.get("tools", [])], results)
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
    if call:
        block = {"type": "tool_use", "id": call["id"], "name": call["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call["arguments"])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    return [
        {"type": "message_start", "message": {
            "id": f"msg_{len(results)}", "type": "message", "role": "assistant",
            "model": request["model"], "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "usage": usage,
         "delta": {"stop_reason": "tool_use" if call else "end_turn"}},
        {"type": "message_stop"},
    ]


def openai_responses(folder, request):
    results = [text_of(item["output"])
               for item in request["input"] if item.get("type") == "function_call_output"]
    call = next_call(folder, [tool.get("name") for tool in request.get("tools", [])], results)
    item = {"type": "message", "role": "assistant",
            "content": [{"type": "output_text", "text": "done"}]}
    if call:
        item = {"type": "function_call", "call_id": call.pop("id"), **call,
                "arguments": json.dumps(call["arguments"])}
    response = {"id": f"resp_{len(results)}"}
    return [{"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response}]


def openai_chat(folder, request):
    results = [text_of(message["content"])
               for message in request["messages"] if message["role"] == "tool"]
    tools = [tool["function"]["name"] for tool in request.get("tools", [])]
    call = next_call(folder, tools, results)
    delta = {"content": "done"}
    if call:
        function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
        delta = {"tool_calls": [
            {"index": 0, "id": call["id"], "type": "function", "function": function}]}
    head = {"id": "chat", "object": "chat.completion.chunk", "model": request["model"]}
    return [{**head, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
            {**head, "choices": [{"index": 0, "delta": {},
                                  "finish_reason": "tool_calls" if call else "stop"}]},
            "[DONE]"]


def gemini_content(folder, request):
    results = [text_of(list(part["functionResponse"]["response"].values()))
               for content in request["contents"]
               for part in content["parts"] if "functionResponse" in part]
    tools = [function["name"] for tool in request.get("tools", [])
             for function in tool.get("functionDeclarations", [])]
    call = next_call(folder, tools, results)
    part = {"text": "done"}
    if call:
        part = {"functionCall": {"id": call["id"], "name": call["name"], "args": call["arguments"]}}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]},
                             "finishReason": "STOP"}]}]


PROTOCOLS = {"/messages": anthropic_messages, "/responses": openai_responses,
             "/chat/completions": openai_chat, ":streamGenerateContent": gemini_content}


def server_sent(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        with open(self.server.folder / "requests", "a") as requests:
            print(getattr(self, "path", "?"), file=requests)

    def do_GET(self):
        self.send_error(404)

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.split("?")[0]
        protocol = next((PROTOCOLS[end] for end in PROTOCOLS if path.endswith(end)), None)
        if protocol is None:
            return self.send_error(404)
        # A sub-agent is given a path of its own, and so has steps of its own.
        folder = self.server.folder / ("inner" if path.startswith("/inner/") else "")
        (folder / "request.json").write_bytes(body)
        reply = "".join(map(server_sent, protocol(folder, json.loads(body)))).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


def serve(folder):
    server = ThreadingHTTPServer(("", PORT), Handler)
    server.folder = folder
    print("listening", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
