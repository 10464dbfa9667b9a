import pytest
from hypothesis import given
from hypothesis import strategies as st

from compass.base.secrets import MASK, mask_secrets

# Made up, and joined here so that no scanner takes this file for a leak.
BODY = "a1b2c3d4e5" * 4
TOKENS = [
    *(prefix + BODY for prefix in ("sk-ant-api03-", "sk-proj-", "sk-", "sk_live_", "whsec_")),
    *(prefix + BODY for prefix in ("ghp_", "gho_", "github_pat_", "glpat-", "xoxb-", "npm_")),
    *(prefix + BODY for prefix in ("AIza", "ya29.", "hf_", "dop_v1_", "shpat_", "pypi-AgE")),
    "AKIA" + "A1B2" * 4,
    f"SG.{BODY[:22]}.{BODY}",
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
]
KEY_LINES = "\n".join([BODY * 2] * 3)


def key_line(edge):
    return f"-----{edge} RSA PRIVATE KEY-----"


@pytest.mark.parametrize("token", TOKENS)
def test_a_token_is_masked_and_its_surroundings_stay(token):
    assert mask_secrets(f"use {token}, please") == f"use {MASK}, please"


@pytest.mark.parametrize(
    "template",
    [
        "psql postgres://app:{}@db.internal/main",
        "redis://:{}@cache:6379",
        "curl -H 'Authorization: Bearer {}' api",
        'curl -H "authorization: basic {}" api',
        "curl -s -u admin:{} api",
        "PGPASSWORD={} psql",
        "export AWS_SECRET_ACCESS_KEY={}",
        "mysql --password={} main",
        "mysql -u root -p{} -e 'drop table t'",
        "sshpass -p {} scp -p a host:",
        "docker login -u ada -p {} && docker push app",
        "redis-cli -h cache -a {} flushall",
        "psql -c \"alter user ada password '{}'\"",
        "CREATE ROLE ada WITH LOGIN PASSWORD '{}';",
        "create user ada identified by '{}'",
        "aws configure set aws_secret_access_key {}",
        "vercel --token {} deploy",
        '{{"apiKey": "{}"}}',
        "db_password: {}",
        "DB_PASSWORD = '{}'",
        "https://example.com/?access_token={}&page=2",
    ],
)
def test_a_labelled_secret_is_masked(template):
    assert mask_secrets(template.format("hunter2hunter")) == template.format(MASK)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("DB_PASSWORD='two words' make", f"DB_PASSWORD={MASK} make"),
        ("postgres://app:p@ss@db/main", f"postgres://app:{MASK}@db/main"),
        (rf"printf 'a\nghp_{BODY}'", rf"printf 'a\n{MASK}'"),
        (f"\x1b[1;32mghp_{BODY}\x1b[m", f"\x1b[1;32m{MASK}\x1b[m"),
        (f"[mghp_{BODY}", f"[m{MASK}"),
        (f"a {key_line('BEGIN')}\r\n{KEY_LINES}\r\nQQ==\r\n{key_line('END')} b", f"a {MASK} b"),
        (f"{key_line('BEGIN')}\n{KEY_LINES}\nis it valid?", f"{MASK}\nis it valid?"),
    ],
)
def test_awkward_forms(text, masked):
    assert mask_secrets(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "the token: expired, so reset the password",
        "git checkout task-0123456789abcdef0123456789",
        "git show 3f786850e387550fdab836ed7e6dc881de23001b",
        "GITHUB_TOKEN=$TOKEN gh pr list",
        'API_KEY="${KEY}" make',
        "password = request.form['password']",
        "git clone ssh://git@example.com:22/app.git",
        "open http://localhost:3000/@me",
        "max_tokens=1024",
        "src/auth/token.py:1234",
        "mysql -u root -p shop && mkdir -pv logs",
        "docker run -p 80:80 mysql",
        "say that the password 'must be longer'",
        "docker run -u 1000:1000 app",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask_secrets(text) == text


@given(st.text(), st.sampled_from(TOKENS), st.sampled_from(" \n\"'=:(/`"), st.text())
def test_no_surroundings_hide_a_token(before, token, separator, after):
    assert token[-16:] not in mask_secrets(before + separator + token + after)


@pytest.mark.parametrize(
    "unit",
    [
        "eyJ",
        "eyJ-",
        "sk-",
        "://a:",
        "TOKEN=",
        'TOKEN="',
        "token:",
        "curl ",
        "mysql ",
        "-----BEGIN ",
    ],
)
def test_repetitive_text_is_masked_to_its_end(unit):
    """A pattern that backtracked would take minutes over this."""
    assert BODY not in mask_secrets(f"{unit * 40_000}\nghp_{BODY}")
