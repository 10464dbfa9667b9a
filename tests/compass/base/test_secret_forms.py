"""Secrets that have no prefix of their own, and are known by where they stand."""

import pytest

from compass.base.secrets import MASK, mask_secrets

PLACES = [
    "git clone https://{}@github.com/acme/app.git",
    "git remote add origin https://{}:@example.com/app.git",
    "SENTRY_DSN=https://{}@o12.ingest.sentry.io/34",
    "aws ssm put-parameter --name /db/main --type SecureString --value {} --overwrite",
    "aws ssm put-parameter \\\n  --name /db/main \\\n  --value={}",
    "aws secretsmanager create-secret --name db --secret-string {}",
    "aws rds create-db-instance --master-user-password {}",
    "az keyvault secret set --name db --value {}",
    "gh secret set DEPLOY --body {}",
    "gh secret set DEPLOY -b {} && git push",
    "kubectl create secret generic db --from-literal=a={0} --from-literal=b={0} -n shop",
    "vault kv put secret/db main={0} replica={0}",
    "fly secrets set STRIPE={} --app shop",
    "twine upload -u ada -p {} dist/*",
    "npx vercel deploy -t {} --prod",
    "netlify deploy --auth {}",
    "netlify env:set API_SECRET {}",
    "wp config set DB_PASSWORD {} --raw",
    "git config --global github.token {}",
    "redis-cli config set requirepass {}",
    'dotnet user-secrets set "Db:Password" {}',
    "gh variable set MAPS_KEY --body {}",
    "set -gx NPM_TOKEN {}",
    "password: {}",
    "database:\n  Password: {}\n  host: db",
    "  db_pass: {}",
    "log in with password: {}, then open the page",
    "use password: {} and don't touch lib/",
    "password = {}",
    'password = "{}"',
    '{{"password": "{}", "user": "ada"}}',
    'curl -d "{{\\"password\\": \\"{}\\"}}" api',
    "client_secret: '{}'",
    "psql 'host=db password={} dbname=shop'",
    "Server=db;Uid=sa;Pwd={};",
    "DB_PWD={} make",
    "export ADMIN_PW={}",
    "GPG_PASSPHRASE={}",
    "RAILS_MASTER_KEY={}",
    "heroku config:set STRIPE_KEY={}",
    "openssl enc -aes-256-cbc -k {} -in a",
    "SSHPASS={} sshpass -e ssh host",
    "htpasswd -b .htpasswd ada {}",
    "htpasswd -cbB /etc/nginx/users ada {} && nginx -s reload",
    "htpasswd -c -B -C 10 -b users ada {}",
    "htpasswd -nb ada {} > users",
    "htpasswd -b -n ada {}",
    "echo {} | docker login -u ada --password-stdin",
    "echo -n {} | gh secret set DEPLOY",
    "echo {} | sudo -S make install",
    "openssl rsa -in key.pem -passin pass:{}",
    "keytool -list -storepass {}",
    "gpg --batch --passphrase {} -c notes",
    "wget --http-password={} example.com",
    "unzip -P {} data.zip",
    "ldapsearch -D cn=admin -w {} -b dc=shop",
    "smbclient //host/share -U ada%{}",
    "ssh host 'mysql -u root -p{} shop'",
    "sshpass -p {0} ssh -p 22 host mysql -p{0}",
    "machine example.com login ada password {}",
    "<password>{}</password>",
    "curl -su ada:{} api",
    "curl -b 'sid={}' api",
    "DB_PASSWORD_PROD={} npm publish",
    "PASS={} npm publish",
    "ENV DB_PASSWORD {}",
    "**Password:** {}",
    "password: `{}`",
]


@pytest.mark.parametrize("secret", ["swordfish", "Zx9-k2_Lq81"])
@pytest.mark.parametrize("place", PLACES)
def test_a_secret_is_known_by_its_place(place, secret):
    masked = mask_secrets(place.format(secret))
    assert masked == place.format(MASK)
    assert mask_secrets(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "password: correct horse battery staple",
        "  password: horse and staple",
        "The password: correct horse battery staple. Now deploy.",
        "aws ssm put-parameter --name 'a;b' --value 'horse; staple'",
        'aws secretsmanager put-secret-value --secret-string \'{"horse": "staple"}\'',
        "htpasswd -b users ada 'horse staple'",
        f"DB_PASSWORD='{'horse ' * 100}staple'",
        "https://horse0123456789staple:x-oauth-basic@github.com/acme/app",
        "https://acme.blob.core.windows.net/a?sv=1&sig=horse0123456789staple",
        "curl -H 'Cookie: id=horse; session=staple' api",
        "curl -H 'X-Api-Key: horsebatterystaplehorse' api",
        '{"auths": {"registry": {"auth": "horse0123staple"}}}',
        "npm config set //registry/:_authToken horse0123staple",
        "curl -u horse0123staple: -H 'cookie: id=horse' api",
        "psql postgres://ada:horse/staple@db.example.com/shop",
        "SECRET_KEY = 'django-insecure-k3$horse(staple'",
        'secret_key    = "horse0123staple"',
        'os.environ["DB_PASSWORD"] = "horse0123staple"',
        "define('DB_PASSWORD', 'horse0123staple');",
        "- name: DB_PASSWORD\r\n  value: horse0123staple",
        "API key: horse0123staple",
        'OPENAI_KEY = "horse0123staple"',
        "| GITHUB_TOKEN_CI: `horse0123staple` |",
    ],
)
def test_no_part_of_a_long_secret_is_left(text):
    masked = mask_secrets(text)
    assert "horse" not in masked
    assert "staple" not in masked


@pytest.mark.parametrize(
    "text",
    [
        "def login(user: str, password: str) -> None:",
        "    password: string;",
        "connect(user=user, password=self.password)",
        "password = getpass()",
        "if password == other:",
        "password: ${{ secrets.DB }}",
        'input("Password: ")',
        "git clone git@github.com:acme/app.git",
        "https://medium.com/@ada/post",
        "cd $OLDPWD && PWD=/srv make",
        "aws ssm put-parameter --name db --value $VALUE",
        "aws ssm get-parameter --name db && tool --value 3",
        "echo $TOKEN | docker login --password-stdin",
        "echo done | tee log",
        "htpasswd -c users ada",
        "Never set API_KEY in the code, and add token checks",
        "git config --get github.token > saved && git config user.name Ada",
        "netlify env:set API_SECRET $VALUE",
        "zip -r site.zip site && cp -P a b",
        "http://localhost:8080/users/ada@example.com",
        "PASS=0; DB_PASSWORD_FILE=/run/secrets/db1 make",
        'required = ["DB_PASSWORD", "DB_USER"]',
        "token_count = 12345678",
    ],
)
def test_text_that_only_speaks_of_secrets_stays(text):
    assert mask_secrets(text) == text


def test_a_key_of_any_service_is_masked_if_it_looks_random():
    masked = mask_secrets("MAPS_KEY=q8xT3kLm9Pw2 SORT_KEY=name make")
    assert masked == f"MAPS_KEY={MASK} SORT_KEY=name make"
