"""An agent that really changes files between its hooks, and ways to compare folders."""

import os
import stat


def tree(*roots, skip=(".git",)):
    """The mode and content of everything under these folders."""
    found, waiting = {}, [entry for root in roots for entry in root.iterdir()]
    while waiting:
        path = waiting.pop()
        mode = path.lstat().st_mode
        if path.name in skip:
            continue
        if stat.S_ISDIR(mode):
            found[str(path)] = (oct(mode), None)
            waiting += path.iterdir()
        else:
            content = os.readlink(path) if stat.S_ISLNK(mode) else path.read_bytes()
            found[str(path)] = (oct(mode), content)
    return found


class WorkingAgent:
    """Claude Code's part in a turn. The user says Yes to whatever is held."""

    def __init__(self, sandbox):
        self.sandbox = sandbox

    def shell(self, command, **fields):
        """Gives the reply that came before the call."""
        call = {"command": command}
        reply = self.sandbox.before("Bash", call, **fields)
        assert reply.decision != "deny", reply.reason
        self.sandbox.run(["bash", "-ec", command], check=True)
        self.sandbox.after("Bash", call, **fields)
        return reply

    def write(self, name, text, **fields):
        return self._change("Write", {"file_path": name, "content": text}, text, fields)

    def edit(self, name, old, new, **fields):
        text = (self.sandbox.project / name).read_bytes().decode().replace(old, new, 1)
        call = {"file_path": name, "old_string": old, "new_string": new}
        return self._change("Edit", call, text, fields)

    def turn(self, request, *commands):
        """Gives the reply at its end."""
        self.sandbox.prompt(request)
        for command in commands:
            self.shell(command)
        return self.sandbox.stop()

    def _change(self, tool, call, text, fields):
        reply = self.sandbox.before(tool, call, **fields)
        assert reply.decision != "deny", reply.reason
        self.sandbox.write({call["file_path"]: text})
        self.sandbox.after(tool, call, **fields)
        return reply
