"""What people read in place of a target's name."""

import pytest

from compass.model.effect import describe, describe_name
from tests.support.effects import IMAGINARY, effect, pairs

COMMANDS = """
git push -u origin fix/url → push fix/url to origin
git push → push
git switch -c a; git add .; git commit; git push origin HEAD → switch to a, commit, push a to origin
git push -f fork HEAD:main → force-push main to fork
git push origin :old → delete old from origin
git push origin --tags → push all tags to origin
git commit --amend → amend the last commit
git reset --hard → discard changes in the project
git clean -fd notes → delete untracked files in notes
git branch -D old → git branch -D old
gh pr create --title 'A fix' → open a pull request
gh pr comment 12 -b hello → comment on pull request 12
rm a b c d; touch ~/e → delete a, b and 2 more, edit ~/e
ruff format src → edit files in src
psql shop -c 'drop table a' → delete data in the database shop
curl -X DELETE https://api.example.com/a → send a delete request to api.example.com
ssh web1 rm /srv/a → change /srv/a on web1
docker compose down -v → docker compose down -v
echo ( → run a command that Compass can't read
"""

NAMES = """
git:push:origin → push to origin
src/a.py, git:commit → src/a.py, commit
docs/a:b.md → docs/a:b.md
Bash:guard:clean-repository → use Bash
mcp__memory__save:guard:a,b → use save of memory
tool:mcp__db__query → use query of db
npm:install:zod → npm install zod
container:db:database:psql:shop → change the database shop in the container db
"""


@pytest.mark.parametrize(("command", "expected"), pairs(COMMANDS))
def test_a_command_in_plain_words(command, expected):
    assert describe(effect(command), IMAGINARY) == expected


@pytest.mark.parametrize(("name", "expected"), pairs(NAMES))
def test_a_stored_name_in_plain_words(name, expected):
    assert describe_name(name) == expected
