"""The command that may be sent and stored holds no heredoc body and no inline file text."""

import json

import pytest

from tests.support.effects import effect, pairs, rows
from tests.support.holds import REQUEST, bash

HIDDEN = r"""
cat > a <<E⏎PRIVATE⏎E
cat <<-'E' | sudo tee a⏎	PRIVATE⏎	E
cat <<A <<B > a⏎PRIVATE⏎A⏎PRIVATE⏎B
cat <<E > a⏎$(echo PRIVATE) PRIVATE⏎E
cat > a <<E⏎never closed PRIVATE
bash <<E⏎echo PRIVATE > a⏎E
bash -c 'cat > a <<E⏎PRIVATE⏎E'
git apply <<E⏎+PRIVATE⏎E
git commit -m "$(cat <<'E'⏎PRIVATE⏎E⏎)"
python - PRIVATE <<E > a⏎print('PRIVATE')⏎E
cat > a <<< PRIVATE
tee a <<<"PRIVATE $x"
ed a <<< $'a\nPRIVATE\n.\nw'
read x <<< PRIVATE; echo $x > a
echo PRIVATE > a
/bin/echo -e "PRIVATE\n" >> a
printf '%s\n' PRIVATE >> a
printf PRIVATE | base64 -d | tee a
echo "$(echo PRIVATE)" ${x:-PRIVATE} > a
cp <(echo PRIVATE) a
yes PRIVATE | head > a
echo 'echo PRIVATE > a' | sh
x=PRIVATE; echo $x > a
x=(PRIVATE b); echo ${x[0]} > a
X=PRIVATE envsubst < t > a
export X=PRIVATE; envsubst < t > a
env X=PRIVATE sh -c 'echo $X > a'
sh -c 'echo $0 > a' PRIVATE
for line in PRIVATE b; do echo $line; done > a
put() { echo $1 > a; }; put PRIVATE
unused() { echo PRIVATE > b; }; touch a
sed -i s/a/PRIVATE/ a
sed -i -e '1i PRIVATE' --expression=s/a/PRIVATE/ a
find . -exec sed -i s/a/PRIVATE/ {} +
perl -pi -e s/a/PRIVATE/ a
awk -v x=PRIVATE 'BEGIN{print "PRIVATE"}' > a
sd old PRIVATE a
rg old -r PRIVATE a > b
vim -c iPRIVATE -c wq a
jq --arg v PRIVATE .a=\"PRIVATE\" a > b
yq -i .a=PRIVATE a
npm pkg set a=PRIVATE
crudini --set a.ini section key PRIVATE
python -c "open('a', 'w').write('PRIVATE')"
uv run python -c"print('PRIVATE')" > a
python -c "import os; os.system('echo PRIVATE > a')"
node -p PRIVATE > a
bun -e "Bun.write('a', 'PRIVATE')"
ruby -e 'puts :PRIVATE' > a
Rscript -e 'cat(PRIVATE)' > a
unknown --text 'PRIVATE words' > a
bash -c "bash -c 'echo PRIVATE > a'"
eval echo PRIVATE '>' a
trap 'echo PRIVATE > a' EXIT
ssh web1 echo PRIVATE '>' a
docker exec web sh -c 'echo PRIVATE > a'
curl -d PRIVATE https://example.com
gh api repos/a/b/contents/x -X PUT -f content=PRIVATE
gh secret set KEY --body PRIVATE
kubectl create secret generic a --from-literal=a=PRIVATE
touch a # PRIVATE
echo "PRIVATE > a
"""

KEPT = r"""
cat > a.py <<'EOF'⏎x = 1⏎EOF⏎rm b → cat > a.py <<EOF⏎rm b
echo one two >> notes.md → echo … >> notes.md
tee a <<< text → tee a <<< …
sed -i s/a/b/ src/a.py → sed -i … src/a.py
rm -rf build 'my notes' → rm -rf build 'my notes'
[ -f a ] && rm a → [ -f a ] && rm a
git commit -m 'Fix the login' && git push → git commit -m 'Fix the login' && git push
psql -c 'drop table users' → psql -c 'drop table users'
ssh web1 'echo x > a; rm b' → ssh web1 'echo … > a; rm b'
"""


@pytest.mark.parametrize("command", rows(HIDDEN))
def test_file_text_is_left_out(command):
    found = effect(command)
    assert found.is_gated and "PRIVATE" not in repr(found)


@pytest.mark.parametrize(("command", "bare"), pairs(KEPT))
def test_the_rest_is_kept(command, bare):
    assert effect(command).bare_command == bare


def test_neither_the_model_nor_the_history_gets_file_text(sandbox, api):
    sandbox.prompt(REQUEST)
    command = "echo PRIVATE > a; sed -i s/x/PRIVATE/ b; cat > c <<< PRIVATE; tee d <<E\nPRIVATE\nE"
    for call in (bash(command), bash("rm ~/e")):
        sandbox.before(*call)
        sandbox.after(*call)
    for seen in (repr(api.judge_requests), json.dumps(sandbox.json("log"))):
        assert "sed -i" in seen and "PRIVATE" not in seen
