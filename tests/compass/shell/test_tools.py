"""Programs and their arguments."""

from typing import get_args

import pytest

from compass.config.schema import Settings
from compass.model.effect import TargetAction
from compass.shell.programs import READERS
from compass.shell.table import tool_named
from tests.support.effects import effect, known_programs, pairs, rows, summary
from tests.support.turns import WorkingAgent

NOT_GATED = r"""
git status && git log --oneline -5 && git diff HEAD~1 -- src && git show HEAD:a.py
git -C ../other -c core.pager=cat log --grep push
git branch; git branch -avv; git branch --show-current; git branch --list 'fix/*'
git branch --merged main; git branch -r --contains abc123; git branch --sort -committerdate
git tag; git tag -l 'v*'; git tag --sort=-v:refname; git stash list; git stash show -p
git remote -v; git remote get-url origin; git worktree list; git reflog; git submodule status
git config user.name; git config --get-regexp alias x; git config --global --list
git clean -nd; git push --dry-run; git push -n origin main; git add -n .; git rm -rn src
git apply --check fix.patch; git commit --dry-run; git commit -h; git rebase --help; git
git ls-files -o --exclude-standard; git grep -o push; git notes
gh pr view 3 --json body; gh pr list --search 'merge'; gh run watch
gh auth status; gh search prs merge
gh api repos/a/b/pulls --jq '.[].id'; gh api -X GET search/issues -f q=bug
gh api graphql -f query='query { viewer { login } }'
npm test; npm run build; npm ls; npm view left-pad version; npm audit; npm version; npm run deploy
npm install --dry-run; npm publish --dry-run; npm pack --dry-run; yarn --version; pnpm -r test
npx tsc --noEmit; npx eslint src; npx prettier --check .; npx jest; yarn prettier --check .
pip list; pip show requests; pip install --dry-run x; pip install --help; uv lock --check; uv tree
cargo test; cargo build --release; cargo fmt --check; cargo fmt --all -- --check; cargo clippy
go test ./...; go build ./...; go vet ./...; go build -o /dev/null .; gofmt -l .; go mod download
black --check .; ruff check .; ruff format --check .; ruff check --fix --diff
isort -c .; black --version
rubocop; clang-format a.c; terraform fmt -check; mix format --check-formatted; rustfmt --check a.rs
make; make test; make deploy; make -n install; ./deploy.sh; bash script.sh
python script.py; mvn test
docker ps -a; docker logs web; docker build -t app .; docker compose ps; docker run --rm app ls
docker exec db psql -c 'select 1'; docker compose logs -f web; docker volume ls
kubectl get pods -n delete; kubectl apply --dry-run=client -f a.yml; kubectl rollout status deploy/a
helm list; helm template .; helm upgrade a . --dry-run; terraform plan; terraform plan -destroy
aws s3 ls; aws ec2 describe-instances; aws s3 sync . s3://b --dryrun
aws ec2 terminate-instances help
gcloud compute instances list; az group show -n delete; heroku logs; vercel ls; vercel --version
psql -c 'select * from t'; psql -c "select 'drop table x' -- delete"; psql -l; psql -c '\dt'
psql -c 'explain delete from t'; mysql -e 'show tables'; sqlite3 a.db .schema
sqlite3 :memory: 'create table t(a)'
redis-cli get del; mongosh --eval 'db.users.find()'; pg_dump shop
alembic current; rails db:migrate:status
python manage.py test; python manage.py migrate --plan
npx prisma migrate status; npx knex migrate:status
curl -s https://example.com; curl -so /dev/null -w '%{http_code}' example.com; wget -qO- example.com
curl -X POST localhost:3000/api -d '{}'; curl -G example.com -d q=1; wget --spider example.com
tar tzf a.tgz; unzip -l a.zip; gzip -dc a.gz; rsync -avn --delete a/ b/
patch --dry-run -p1 < a.diff
sed -n 1,5p a; sed s/a/b/ a; perl -ne 'print if /unlink (x)/' a
sort a | uniq -c; tee; tee /dev/null
systemctl status nginx; crontab -l; brew list; apt list; apt-get -s install x; rm --help; kill 1234
python -c "print(open('a').read()); print('open(\"a\", \"w\")'); 'a'.replace('a', 'b')"
python -c "import sys, json; json.dump({}, sys.stdout); sys.stdout.write('x'); [1].remove(1)"
python -c "import subprocess; subprocess.run(['git', 'status'])"; python -c 'not python'
python -c "import io, tarfile; b = io.BytesIO(); tarfile.open(fileobj=b, mode='w'); df.to_csv(b)"
node -e "console.log(require('fs').readFileSync('a', 'utf8'), 'fs.rmSync(1)'); /rm a/.exec('rm a')"
./query -o json; ./query --output=wide; ./bench -o a.json --help; ./tunnel -o Host=a.example
python -c "df.to_csv(sys.stdout); requests.post('http://localhost:8000/a'); requests.get(url)"
uniq a; sd a b; vim --version; ar t a.a; cargo run -- fmt; create; npm run lint -- --check --fix
ruby -e 'puts File.open("a").read'; php -r 'echo file_get_contents("a");'
"""

FILES = r"""
rm -rf build dist → destroy: delete build, delete dist
cp a b → write: write b
cp a b docs/ → write: write docs/a, write docs/b
cp -r src/. out → write: write out?
cp -t docs a → write: write docs/a
cp a /tmp → write: write /tmp/a
mv a b → write: move a, write b
ln -s ../a b → write: write b
install -m 755 a /usr/local/bin/a → write: write /usr/local/bin/a
mkdir -p -m 700 a/b && touch -d yesterday c → write: edit a/b, edit c
chmod -R 755 a && chmod -x b && chown me:us c → write: edit a, edit b, edit c
truncate -s 0 a → write: write a
dd if=/dev/zero of=a bs=1M → write: write a
ls | tee a -a → write: edit a
sort -o a b → write: write a
sed -i s/a/b/ a b → write: edit a, edit b
sed -i '' -e s/a/b/ a → write: edit a
sed -Ei.bak s/a/b/ a → write: edit a
sed --in-place=.bak -f script a → write: edit a
sed -n '/x/w found' a → write: write found
sed 's/a;b/c/gw changed' a → write: write changed
awk '{ print $1 > "out.txt" }' a → write: write out.txt
awk '{ print >> ($1 ".log") }' a → write: edit *.log?
awk -i inplace '{ print }' a → write: edit a
awk '{ system("rm " $1) }' a → destroy: delete .?
yq -i '.a = 1' a.yml → write: edit a.yml
tar czf a.tgz src → write: write a.tgz
tar -xzf a.tgz -C vendor → write: write vendor?
unzip -o a.zip -d out → write: write out?
gzip a → write: move a, write a.gz
gunzip -k a.gz → write: write a
patch -p1 <<'EOF'⏎--- a/x.c⏎+++ b/x.c⏎EOF → write: edit x.c
rsync -a --delete backup/ photos/ → destroy: delete photos?
rsync -az dist/ me@web1:/srv → write: publish rsync:web1
scp web1:/etc/a.conf . → write: write a.conf
curl -fsSLo a.sh https://example.com/x → write: write a.sh
curl -O https://example.com/a.zip?v=1 → write: write a.zip
wget https://example.com/a.zip -P vendor → write: write vendor/a.zip
curl https://me:pw@api.example.com/x -d a=1 → write: publish http:post:api.example.com
curl -XDELETE https://api.example.com/x/1 → destroy: publish http:delete:api.example.com
gcc -O2 a.c -o a → write: write a
./bench -n 3 -o results.json → write: write results.json
python report.py --output=out/a.csv → write: write out/a.csv
go tool cover -html=c.out -o c.html → write: write c.html
uniq a b → write: write b
python -m json.tool a.json b.json → write: write b.json
python -m zipfile -e a.zip out → write: write out
ed -s a <<< $'1d\nw' → write: edit a
vim -c '%s/a/b/' -c wq a → write: edit a
sd old new a b → write: edit a, edit b
crudini --set a.ini section key 1 → write: edit a.ini
cmake -E rm -rf build → destroy: delete build
ar rcs a.a b.o → write: edit a.a
"""

GIT = r"""
git add -A && git commit -m 'rm -rf > x' → write: record git:add, record git:commit
git commit -m --help → write: record git:commit
git commit --amend --no-edit → write: rewrite git:commit
git push → write: publish git:push:origin
git push -u fork main → write: publish git:push:fork
git push -f → destroy: rewrite git:push:origin
git push origin +main → destroy: rewrite git:push:origin
git push origin :old → destroy: publish git:push:origin
git push https://me:pw@example.com/a → write: publish git:push:https://example.com/a
git checkout main → write: record git:checkout:main
git checkout release/1.2 → write: record git:checkout:release/1.2
git checkout -b fix origin/main → write: record git:checkout:fix
git switch -c fix → write: record git:switch:fix
git checkout src/a.py → destroy: discard src/a.py
git checkout main -- a b → destroy: discard a, discard b
git -C src restore . → destroy: discard src
git restore --staged a → write: record git:restore
cd src && git reset --hard → destroy: discard .
git reset --hard HEAD~2 → destroy: discard ., rewrite git:reset
git reset --soft HEAD^ → write: rewrite git:reset
git reset a.py → write: record git:reset
git clean -fdx → destroy: discard .
git rm -r old → destroy: delete old
git rm --cached .env → write: record git:rm
git mv a b → write: move a, write b
git stash → write: record git:stash
git stash drop → destroy: discard git:stash:drop
git branch fix → write: record git:branch:fix
git branch -D fix → destroy: discard git:branch:fix
git tag -a v1 -m 'First' → write: record git:tag:v1
git rebase -i main → write: rewrite git:rebase:main
git config core.hooksPath x → write: edit .git/config
git config --global user.name Me → write: edit ~/.gitconfig
git clone --depth 1 https://example.com/a/b.git → write: write b
git diff --output=a.diff → write: write a.diff
git remote set-url origin x → write: edit .git/config, record git:remote:set-url:origin:x
gh repo clone a/b -- --depth 1 → write: write b
gh repo clone a/b /tmp/c → write: write /tmp/c
gh secret set KEY --body x → write: publish gh:secret:set:KEY
gh pr create --title a --body b → write: publish gh:pr:create
gh -R a/b pr merge 3 --squash → write: publish gh:pr:merge:3
gh repo delete a/b --yes → destroy: publish gh:repo:delete:a/b
gh api repos/a/b/issues -f title=x → write: publish gh:api:repos/a/b/issues
gh api -X DELETE repos/a/b → destroy: publish gh:api:repos/a/b
gh api graphql -f query='mutation { a }' → write: publish gh:api:graphql
"""

TOOLS = r"""
npm i -D vitest → write: edit package.json, install npm:i:vitest
npm ci → write: install npm:ci
yarn → write: install yarn:install
pnpm --filter web add zod → write: edit package.json, install pnpm:add:zod
npm publish → write: publish npm:publish
npm run lint -- --fix → write: edit .?
yarn prettier --write src/a.ts → write: edit src/a.ts
npm test -- -u → write: edit .?
npm run eslint -- --fix src → write: edit src?
pnpm rimraf dist → destroy: delete dist
npx create-anything app → write: write .?
python setup.py install → write: install setup.py:install
aws s3 mv s3://b/a . → write: write a, publish aws:s3:mv:s3://b/a
psql -c 'select * into b from a' → write: publish database:psql
npx jest -u → write: edit .?
python3.12 -m pip install -r requirements.txt → write: install pip:install
uv add httpx → write: edit pyproject.toml, install uv:add:httpx
cargo fmt → write: edit .?
cargo clippy --fix → write: edit .?
go mod tidy → write: edit go.mod
gofmt -w ./cmd/... → write: edit cmd?
bundle exec rubocop -A → write: edit .?
sudo apt-get install -y jq → write: install apt-get:install:jq
docker compose -f dev.yml up -d → write: install docker:compose:up
docker compose down -v → destroy: delete docker:compose:down
docker system prune -af → destroy: delete docker:system:prune
docker push acme/api → write: publish docker:push:acme/api
docker cp web:/app/a.log . → write: write a.log
kubectl -n dev delete pvc data → destroy: publish kubectl:delete:pvc:data
kubectl apply --dry-run=none -f a.yml → write: publish kubectl:apply
helm upgrade api . --version 2 → write: publish helm:upgrade:api:.
terraform -chdir=dev apply -auto-approve → write: publish terraform:apply
terraform destroy → destroy: publish terraform:destroy
aws --profile prod s3 rm s3://b/k → destroy: publish aws:s3:rm:s3://b/k
aws s3 cp a s3://b/ → write: publish aws:s3:cp:s3://b/
aws s3 cp s3://b/a . → write: write a
aws ec2 terminate-instances → destroy: publish aws:ec2:terminate-instances
gcloud compute instances delete vm1 → destroy: publish gcloud:compute:instances:delete:vm1
vercel --prod → write: publish vercel
heroku run -a shop rails db:migrate → write: publish app:rails:db:migrate
psql shop -c 'DROP TABLE a' → destroy: publish database:psql:shop
psql postgres://me:pw@db/shop -f seed.sql → write: publish database:psql:shop
psql -d shop <<EOF⏎begin;⏎update a set b = 1;⏎EOF → write: publish database:psql:shop
psql -c 'with x as (delete from a returning *) select 1' → destroy: publish database:psql
mysql -uroot -ppw shop < dump.sql → write: publish database:mysql:shop
echo 'truncate a' | docker compose exec -T db psql → destroy: publish container:db:database:psql
sqlite3 app.db 'DELETE FROM a; VACUUM' → destroy: publish app.db
mongosh shop --eval 'db.a.deleteMany({})' → destroy: publish database:mongosh:shop
redis-cli FLUSHALL → destroy: publish redis-cli:FLUSHALL
python manage.py migrate → write: publish manage.py:migrate
npx prisma migrate reset --force → destroy: publish prisma:migrate:reset
crontab -r → destroy: delete crontab
"""

INTERPRETERS = r"""
python -c "open('a', 'w').write('x')" → write: write a
python3 -uc "open('a', mode='a').write('x')" → write: edit a
python - <<E⏎from pathlib import Path⏎p = Path('x') / 'a'⏎p.write_text('')⏎E → write: write x/a
python <<'EOF'⏎import os⏎for f in ['a', 'b']:⏎    os.remove(f)⏎EOF → destroy: delete a, delete b
python -c "from shutil import rmtree as r; r('old')" → destroy: delete old
python -c "import os; os.rename('a', os.path.expanduser('~/b'))" → write: move a, write ~/b
python -c "[p.unlink() for p in Path('logs').glob('*.log')]" → destroy: delete logs/*.log
python -c "import sys; open(sys.argv[1], 'w')" a --dry-run → write: write a
F=a; python -c "open('$F', 'w'); open(f'out/{n}.csv', 'w')" → write: write a, write out/*.csv?
python -c "import os; os.system('git push')" → write: publish git:push:origin
python -c "import subprocess; subprocess.run(['rm', 'a b'])" → destroy: delete a b
python -c "import sqlite3; sqlite3.connect('a.db').execute('drop table t')" → destroy: publish a.db
python -c "import os; os.chdir('/tmp'); open('a', 'w')" → write: write /tmp/a
python -c "subprocess.run('rm a', shell=True, cwd='src')" → destroy: delete src/a
python -c "requests.post('https://example.com/a')" → write: publish http:post:example.com
python -c "psycopg.connect(url).execute('drop table a')" → destroy: publish database:psycopg?
uv run python -c "df.to_csv('a.csv')" → write: write a.csv
node -e "require('fs').writeFileSync('a.json', '{}')" → write: write a.json
node <<E⏎const p = path.join('src', 'a.js')⏎fs.rmSync(p, {force: true})⏎E → destroy: delete src/a.js
node -e "require('child_process').execSync('rm a')" → destroy: delete a
bun -e "await Bun.write('a', 'x')" → write: write a
perl -pi -e 's/a/b/' a b → write: edit a, edit b
perl -0777 -i.bak -pe 's/a/b/' a → write: edit a
perl -e 'open(my $f, ">", "a") or die; unlink "b"' → destroy: write a, delete b
ruby -e 'File.write("a", "x"); FileUtils.rm_rf "b"' → destroy: write a, delete b
php -r 'file_put_contents("a", "x");' → write: write a
"""


@pytest.mark.parametrize("command", rows(NOT_GATED))
def test_not_gated(command):
    assert summary(command) in ("read", "run")


@pytest.mark.parametrize(("command", "expected"), pairs(FILES + GIT + TOOLS + INTERPRETERS))
def test_targets(command, expected):
    assert summary(command) == expected


@pytest.mark.parametrize(
    ("command", "kind"),
    [("git log | head", "read"), ("python -c 'print(1)'", "read"), ("ls && ./a.sh", "run")],
)
def test_read_is_told_from_run(command, kind):
    assert effect(command).kind == kind


def test_every_entry_of_the_table_is_well_formed():
    verbs = {"read", "check", "run", "wipe", *get_args(TargetAction)}
    for program in known_programs():
        tool = tool_named(program)
        assert tool.reader in READERS, program
        assert {rule.verb for rule in tool.rules} <= verbs, program


def test_help_writes_nothing_for_any_known_program():
    assert [name for name in known_programs() if effect(f"{name} --help").is_gated] == []


@pytest.mark.parametrize(
    ("pattern", "command", "gated"),
    [
        ("make deploy", "cd app && sudo make deploy", True),
        ("make deploy", "make deployment-docs", False),
        ("make deploy", "echo make deploy; grep 'make deploy' Makefile", False),
        ("make deploy", "make deploy --dry-run", False),
        (r"\bdeploy\.sh\b", "./scripts/deploy.sh prod", True),
        ("deploy.sh", "bash scripts/deploy.sh", True),
        (r"(^|\s)shipit\s", "shipit", True),
        ("uv run seed", "uv run seed", True),
        (r"seed\(", "'seed(' now", True),
        ("", "make", False),
    ],
)
def test_bash_write_patterns_extend_the_table(pattern, command, gated):
    found = effect(command, settings=Settings(bash_write_patterns=(pattern,)))
    assert (found.is_gated, bool(found.targets)) == (gated, gated)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (
            "tar cf a.tar --remove-files x -C b y -C c z",
            "write a.tar, move x, move b/y, move b/c/z",
        ),
        ("tar cfz a.tgz --remove-files -C b -T list", "write a.tgz, move b?"),
        ("tar xf a.tar -C b -C c", "write b/c?"),
        ("zip -rm a.zip b c", "edit a.zip, move b, move c"),
        ("7z a -sdel a.7z b", "edit a.7z, move b"),
    ],
)
def test_the_files_of_an_archiver(command, expected):
    assert summary(command) == f"write: {expected}"


@pytest.mark.parametrize(
    "words", ["czf o.tgz -C .. o", "-czf o.tgz --directory=.. o", "cfC o.tar ../o -C .. o"]
)
def test_undo_brings_back_what_tar_removed_in_another_folder(sandbox, words):
    sandbox.commit({"a.txt": "a\n"})
    sandbox.write({"../o/a": "mine\n"})
    WorkingAgent(sandbox).turn("Pack it.", f"tar {words} --remove-files")
    assert not (sandbox.project / "../o").exists()
    sandbox.compass("undo", "--yes", check=True)
    assert (sandbox.project / "../o/a").read_text() == "mine\n"
