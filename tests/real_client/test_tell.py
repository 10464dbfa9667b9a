"""`compass tell` with the real Claude Code."""

import pytest

from tests.support.scripted_api import use


@pytest.mark.parametrize("first", ["Read", "Bash"])
def test_a_note_arrives_once_and_a_stop_ends_the_turn(shop, sandbox, claude, api, first):
    def telling(reply, *arguments):
        def once_told(_):
            sandbox.compass("tell", *arguments, check=True)
            return reply

        return once_told

    # No hook hears of a read as it begins, so only the end of its batch can bring a note.
    read = use("Read", file_path=str(shop.login))
    call = read if first == "Read" else use("Bash", command="false")
    stop = telling(call, "--stop", "Use the other file.")
    api.agent(telling(call, "Keep it short."), read, stop)

    claude.run("Look at the login page.")

    _, after_note, last = api.agent_requests
    assert [request.text.count("Keep it short.") for request in (after_note, last)] == [1, 1]

    claude.run("Go on.", resume=True)

    assert api.agent_requests[-1].text.count("Use the other file.") == 1
