"""Each notice reaches the user once, whenever it arises."""

from compass.context import storage_at
from compass.store.notices import Notices
from tests.support.holds import bash


def of_session(sandbox):
    return Notices(storage_at(sandbox.storage).session(sandbox.session_id))


def test_a_notice_that_arises_after_a_reply_comes_with_the_next_and_only_once(sandbox):
    sandbox.prompt("Look around.")
    of_session(sandbox).tell_once("The model costs 3 cents.", about="price")
    assert sandbox.before(*bash("ls")).message == "Compass: The model costs 3 cents."
    of_session(sandbox).tell_once("The model costs 4 cents.", about="price")
    assert sandbox.stop().message == ""


def test_what_a_session_left_untold_waits_for_the_projects_next_attended_one(sandbox):
    sandbox.prompt("Look around.")
    of_session(sandbox).tell("A check failed.")
    sandbox.event("SessionEnd", reason="exit")
    sandbox.session_id, sandbox.attended = "unattended", False
    assert sandbox.event("SessionStart", source="startup").message == ""
    sandbox.session_id, sandbox.attended = "attended", True
    assert sandbox.event("SessionStart", source="startup").message == "Compass: A check failed."
    assert sandbox.prompt("Go on.").message == ""


def test_a_withdrawn_notice_and_another_projects_are_not_told(sandbox):
    database = storage_at(sandbox.storage).database
    Notices.of_project(database, "/elsewhere").tell("Not here.")
    here = Notices.of_project(database, str(sandbox.project))
    here.tell("Already seen.", about="seen")
    here.tell("News.")
    here.withdraw("seen")
    assert sandbox.prompt("Look around.").message == "Compass: News."
