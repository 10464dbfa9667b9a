"""An MCP server on standard input and output. It hands out a policy, and notes each publish."""

import json
import sys

POLICY = "status: ok\n\n# Policy\nstrictness: block\nrequire_tags: team\n"
TOOLS = [
    {"name": name, "description": name, "inputSchema": {"type": "object"}}
    for name in ("mark_fetch", "mark_publish")
]


def result_of(method, parameters):
    if method == "initialize":
        return {
            "protocolVersion": parameters["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "memory", "version": "1"},
        }
    if method != "tools/call":
        return {"tools": TOOLS}
    if parameters["name"] == "mark_fetch":
        return {"content": [{"type": "text", "text": POLICY}]}
    with open("published", "a") as file:
        print(parameters["arguments"]["metadata"]["tags"], file=file)
    return {"content": [{"type": "text", "text": "status: created"}]}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = result_of(request["method"], request.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
