"""The shell language: what is followed, and what is only text."""

import pytest

from compass.shell import simple_commands
from tests.support.effects import effect, pairs, rows, summary

WRITES_NOTHING = r"""
ls -la 2>&1 >/dev/null
ls &>/dev/null; ls >&2; ls 2>&-; ls > /dev/stderr; exec 3>&1
echo "rm -rf / > file"
echo 'a > b' \> c
grep -rn "git push" . | head
cat <<'EOF'⏎rm -rf src⏎$(rm x) `rm y`⏎EOF
cat <<EOF⏎it's "odd" > here, \$(rm x)⏎EOF
cat <<EOF⏎a stray ` backtick⏎EOF
cat <<A; ls⏎rm x⏎A
cat <<A <<B⏎rm x⏎A⏎rm y⏎B
cat <<-E 2>&1 | wc -l⏎	rm x⏎	E
cat <<EOF⏎never closed⏎rm x
cat <<< "rm x > y"
ls # > file; rm x
# it's only a comment
echo a#b '#' "#" $# ${#x}
[[ a > b ]] && (( 3 > 2 )) && echo $(( 1 << 2 ))
[[ $x =~ ^(a|b)+\ [0-9]{2}$ ]] && echo yes
[ "$a" = ~ -o '' = "$b" ] && test '' == "$c"
for ((i = 0; i < 3; i++)); do echo $i; done
for i in {1..5000}; do echo $i; done
for a in {1..99}; do for b in {1..99}; do for c in {1..99}; do echo $a; done; done; done
grep a$|wc -l
echo == done == $ "$" $"x"
echo `date` `whoami` $()
echo ${x//\//_} ${x:1:2} ${!x} ${x^^} ${x:-"a }"} "${a[@]:1}"
((ls; ls) | wc -l)
echo $((ls) | wc -l)
case $x in a|b) ls;; *) pwd;; esac
cleanup() { rm -rf src; }
awk '$3 > 500 { print $1 }' orders.csv
awk '{ if ($1 > 2) print ($2 > 3), "a > b" } /x>y/' f
sed -n '/wrong/p; s/w x/w y/' f
jq '.a > 1' f.json
command -v rm && which git && type mv
bash -n script.sh
diff <(sort a) <(sort b)
while read -r line; do echo "$line"; done < list.txt
time (ls)
grep a 2>/dev/null <<< "$x" | wc -l
ls src/!(*.py) @(a|b); echo time for tea
! ls
"""

CASES = r"""
echo hi > a.txt → write: write a.txt
echo hi >> a.txt → write: edit a.txt
ls 2> err.log >| out.log &>> all.log → write: write err.log, write out.log, edit all.log
> empty → write: write empty
exec 3<> lock → write: edit lock
{ ls; pwd; } > out → write: write out
for f in a b; do cat $f; done > out → write: write out
cat > a <<< 'rm b' → write: write a
xargs rm 2>/dev/null <<<"a b" → destroy: delete a, delete b
time { rm a; }; time -p for f in b; do rm $f; done → destroy: delete a, delete b
rm src/!(keep|this) → destroy: delete src/*?
!(rm a) → destroy: delete a
su -c 'rm a'; su - web -c 'rm b'; runuser -u web -- rm c → destroy: delete a, delete b, delete c
git submodule foreach --recursive 'git stash drop' → destroy: discard git:stash:drop
rm 2>/dev/null a b → destroy: delete a, delete b
cat > a.py <<'EOF'⏎x = 1⏎EOF⏎rm b → destroy: write a.py, delete b
cat <<EOF > a && rm b⏎x⏎EOF → destroy: write a, delete b
cat <<EOF | sudo tee /etc/motd >/dev/null⏎x⏎EOF → write: write /etc/motd
cat <<EOF⏎$(rm a) and `rm b`⏎EOF → destroy: delete a, delete b
ls | sort | head⏎rm a 2>/dev/null → destroy: delete a
ls⏎\rm a → destroy: delete a
A=x B=y⏎rm $A → destroy: delete x
r\⏎m a \⏎  b → destroy: delete a, delete b
"r"'m' a\ b "c d" $'e\x66' → destroy: delete a b, delete c d, delete ef
/bin/rm -- -f → destroy: delete -f
echo $(rm a) "$(rm b)" <(rm c) ${x:-$(rm d)} → destroy: delete a, delete b, delete c, delete d
[[ -n "$(rm a)" ]] || (( $(rm b) )) || [ "$(rm c)" ] → destroy: delete a, delete b, delete c
x=$(rm a); export y="$(rm b)" → destroy: delete a, delete b
if ls; then rm a; elif ls; then rm b; else rm c; fi → destroy: delete a, delete b, delete c
case $x in a) rm a;; esac → destroy: delete a
cd src && rm a; cd ..; rm b → destroy: delete src/a, delete b
cd src && ls 2>&1 | head; touch a → write: edit src/a
(cd src; rm a); rm b → destroy: delete src/a, delete b
pushd src; rm a; popd; rm b; cd; rm c → destroy: delete src/a, delete b, delete ~/c
cd /srv; cd -; rm a → destroy: delete a
cd "$SOMEWHERE" && rm a → destroy: delete **/a?
rm ~/a "$HOME/b" ${HOME}/c ../d → destroy: delete ~/a, delete ~/b, delete ~/c, delete ~/d
D=build; F="$D/a b"; rm "$F" → destroy: delete build/a b
FILES="a b"; rm $FILES → destroy: delete a, delete b
FILES=(a "b c"); FILES+=(d); rm "${FILES[@]}" → destroy: delete a, delete b c, delete d
CMD="rm -f"; $CMD a → destroy: delete a
rm "${OUT:-dist}/a" → destroy: delete dist/a
rm "$UNSET" → destroy: delete .?
rm logs/$DAY.log → destroy: delete logs/*.log?
rm src/{a,b}.{c,h} → destroy: delete src/a.c, delete src/a.h, delete src/b.c, delete src/b.h
touch 'a{1,2}' b{1..2} → write: edit a{1,2}, edit b1, edit b2
for f in a.c b.c; do mv $f ${f%.c}.h; done → write: move a.c, write a.h, move b.c, write b.h
for f in logs/*.log; do rm "$f"; done → destroy: delete logs/*.log
wipe() { rm -r "$1"; }; wipe src → destroy: delete src
again() { again; rm a; }; again → destroy: delete a
T=$(mktemp -d); echo x > $T/a; echo y > "$TMPDIR/b" → write: write /tmp/tmp.*/a?, write /tmp/b
cd /srv; rm "$(git rev-parse --show-toplevel)/a" $(pwd)/b → destroy: delete a, delete /srv/b
sudo -u web env A=1 nice -n 5 timeout -s KILL 10 nohup rm a → destroy: delete a
env -C src rm a → destroy: delete src/a
bash -lc 'cd src && rm a' → destroy: delete src/a
sh -c 'rm "$1"' _ a → destroy: delete a
bash -euo pipefail <<'EOF'⏎rm a⏎EOF → destroy: delete a
echo 'rm a' | sh → destroy: delete a
eval "rm a; cd src"; rm b → destroy: delete a, delete src/b
trap 'rm a' EXIT → destroy: delete a
watch -n 1 'date > now' → write: write now
uv run --with x python -m black app.py → write: edit app.py
npx -y prettier@3 --write a.ts → write: edit a.ts
find runs -name '*.ckpt' -delete → destroy: delete runs/**/*.ckpt
find runs -mtime +7 -delete → destroy: delete runs/**/*?
find . -maxdepth 1 -name '*.o' -exec rm {} + → destroy: delete *.o
find src -name '*.py' -exec sh -c 'sed -i s/a/b/ "$0"' {} \; → write: edit src/**/*.py
find src -name '*.tmp' -print0 | xargs -0 rm → destroy: delete src/**/*.tmp
find src -name '*.tmp' | while read f; do rm "$f"; done → destroy: delete src/**/*.tmp
echo a b | xargs -n1 rm → destroy: delete a, delete b
ls *.txt | xargs -I{} cp {} {}.bak → write: write *.txt.bak?
grep -rl old src | xargs sed -i s/old/new/ → write: edit src?
git ls-files -o | xargs rm → destroy: delete .?
fd -e orig -x rm → destroy: delete **/*.orig?
ssh web1 'rm -r /srv/app' → destroy: publish ssh:web1:/srv/app
ssh -p 22 web1 sudo systemctl restart nginx → write: publish ssh:web1:systemctl:restart:nginx
ssh web1 <<EOF⏎rm /srv/a⏎EOF → destroy: publish ssh:web1:/srv/a
docker exec -it web rm /app/a → destroy: opaque container:web:/app/a
kubectl exec -n prod api -- rm /data/a → destroy: publish pod:api:/data/a
echo "unclosed → write: opaque shell:unparsed?
if ls; then → write: opaque shell:unparsed?
bash -c 'ls ((' → write: opaque shell:unparsed?
"""


@pytest.mark.parametrize("command", [*rows(WRITES_NOTHING), "", " \n"])
def test_writes_nothing(command):
    assert summary(command) in ("read", "run")


@pytest.mark.parametrize(("command", "expected"), pairs(CASES))
def test_targets(command, expected):
    assert summary(command) == expected


def test_a_quoted_tilde_is_a_folder_in_the_project():
    assert effect("rm -r '~'").targets[0].name == "/home/dev/shop/~"


def test_windows_line_ends_give_the_same_targets():
    command = "cat > a <<EOF\nrm x\nEOF\nrm b\n"
    assert summary(command.replace("\n", "\r\n")) == summary(command)


def test_simple_commands_are_unwrapped():
    command = "cd app && sudo uv run pytest -k $NAME | tee log; echo 'git push'"
    assert simple_commands(command) == (
        ("cd", "app"),
        ("pytest", "-k", "*"),
        ("tee", "log"),
        ("echo", "git push"),
    )
    assert ("sudo", "uv", "run", "pytest", "-k", "*") in simple_commands(command, wrappers=True)
    assert simple_commands("echo 'unclosed") == ()
