"""Masking well-known secret formats before text is sent or stored.

Every pattern runs in linear time: each is bounded, or starts only where a run of its own
characters starts, or consumes all that it scans.
"""

import re

MASK = "[REDACTED]"

_TOKENS = (
    r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{16,}",  # Anthropic, OpenAI, OpenRouter
    r"sk-[A-Za-z0-9]{20,}",
    r"[sr]k_(?:live|test)_\w{10,}|whsec_\w{20,}",  # Stripe
    r"gh[pousr]_\w{20,}|github_pat_\w{20,}",
    r"gl(?:pat|dt|rt|ptt)-[\w-]{20,}",  # GitLab
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16,}",  # AWS
    r"AIza[\w-]{30,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,}",  # Google
    r"(?:xox[abeoprs]|xapp)-[\w-]{10,}",  # Slack
    r"npm_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{20,}|dckr_pat_[\w-]{20,}",
    r"hf_[A-Za-z0-9]{30,}|(?:gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{32,}",  # model hosts
    r"(?:do[opr]_v1_|shp(?:at|ca|pa|ss)_|sbp_|dapi)[a-f0-9]{32,}",
    r"(?:lin_api_|ntn_|sntry[su]_|hv[sb]\.)[\w-]{24,}",  # Linear, Notion, Sentry, Vault
    r"SG\.[\w-]{16,32}\.[\w-]{16,}",  # SendGrid
    r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    r"(?:tskey-|sb_secret_|nfp_|glsa_|glc_|pscale_(?:pw|tkn)_|dp\.(?:st|pt)\.|ATATT3)[\w.=-]{24,}",
    r"(?:bot)?\d{8,10}:AA[\w-]{30,}",  # Telegram
)
# A token may follow an escape that ends in a letter: `\n`, `%3D` or a colour code such as `[32m`.
_TOKEN_START = r"(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[\d\[]m)"
_TOKEN = re.compile(rf"(?:{_TOKEN_START})(?:{'|'.join(_TOKENS)})", re.ASCII)
_WEB_TOKEN = re.compile(r"eyJ(?<![\w-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*", re.ASCII)

_KEY_LABEL = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_WHOLE_KEY = rf"(?>[^-]|-(?!----))*+-----END {_KEY_LABEL}"
_CUT_OFF_KEY = r"(?>(?>\s|\\[nr])*+[A-Za-z0-9+/=]{16,}+)*+"
_PRIVATE_KEY = re.compile(rf"-----BEGIN {_KEY_LABEL}(?:{_WHOLE_KEY}|{_CUT_OFF_KEY})")

# A line of a diff that holds only Base64, which code may quote. A key's last lines are shorter.
_LEAD, _TRAIL = r"""^[ +-][ \t"']{0,40}+""", r"""(?:\\n)?["' +,;\\\r]{0,8}+$\n?"""
_MIXED_CASE = r"(?=[^a-z\n]{0,76}[a-z])(?=[^A-Z\n]{0,76}[A-Z])"  # unlike a checksum
_FULL_LINE = rf"{_LEAD}{_MIXED_CASE}[A-Za-z0-9+/=]{{64,76}}+{_TRAIL}"
_LAST_LINES = rf"(?:{_LEAD}[A-Za-z0-9+/=]{{4,63}}+{_TRAIL}){{1,3}}"
_KEY_IN_DIFF = re.compile(
    rf"(?m)(?:{_FULL_LINE})+(?:{_LAST_LINES})?|{_LAST_LINES}(?={_LEAD}-----END {_KEY_LABEL})"
)
_LINE_OF_KEY = re.compile(rf"(?m)({_LEAD})[A-Za-z0-9+/=]+")

# A value that starts with `$` names a secret without showing it, and `[` starts the mask itself.
_QUOTED = r"""(?:"[^"$\[\n][^"\n]*+"|'[^'$\[\n][^'\n]*+')"""
_WORD = r"""[^\s"'`$\[<(;&|\\][^\s"'`;&|]*+"""
_VALUE = rf"(?:{_QUOTED}|{_WORD})"
_RANDOM_LOOKING = r"(?=[\w+/=.~!@#%^*-]{0,40}\d)[\w+/=.~!@#%^*-]{8,}+"
_PASSWORD = r"(?:PASS(?:WORD|WD|PHRASE)|[_.-](?:PASS|PWD?))"
_KEY = r"(?:API|ACCESS|ACCOUNT|APP|AUTH|ENCRYPTION|LICENSE|MASTER|PRIVATE|SECRET|SIGNING)[_-]?KEY"
_NAME = rf"(?:{_PASSWORD}|SECRET(?:_KEY_BASE)?|TOKEN|{_KEY})"
# What a program has after `password:` or `password =`: a type, a call, or another variable.
_CODE = (
    r"(?:(?:str|string|bytes|bool|boolean|true|false|none|null|nil|undefined|await|new)(?![\w!@#-])"
    r"|[a-z_][\w.]{0,80}[(\[]|[a-z_.]{0,80}(?:password|passwd|pwd)(?![\w!@#-]))"
)
_PASSWORD_IS = rf"{_PASSWORD}\\?[\"']?[ \t]{{0,20}}(?:=>|:=|[=:])[ \t]{{0,20}}+"
_SUFFIX = r"(?-i:(?:_(?!FILE|PATH)[A-Z0-9]{1,20}+){1,2})"  # as in DB_PASSWORD_PROD
# Code, tables and Markdown put marks around a name, and Kubernetes puts its value on the next line.
_NAME_IS = (
    rf"(?:{_NAME}|API KEY|(?-i:[A-Z]_KEY)){_SUFFIX}?[\"'`\]*]{{0,3}}+[ \t]{{0,20}}+"
    r"(?:=>|:=|[=:]|,(?= ?[\"'])|\r?\n {0,40}+value:)[* \t]{0,20}+[\"'`]?"
)
_RANDOM_IN_QUOTES = r"""(?<=["'`])(?=[^\s"'`]{0,60}\d)[^\s"'`$\[{][^\s"'`]{7,}+"""
_PLAIN_WORD = r"""[^\s"'`$\[<({;&|=,\\][^\s"'`;&|,]*+"""
# In a sentence, a passphrase ends where the clause does.
_FURTHER_WORDS = r"(?:(?<![.!?\d]) (?!(?:and|then|but) )[a-z]++(?![^\s\"',.;])){0,7}"

# Group 1 says that a secret follows, and stays.
_LABELLED = tuple(
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(://[^\s/:@]{0,128}:)(?!\d*+/|[$\[])(?:[^\s/]{1,255}|[^\s@]{1,255}+)(?=@)",
        # A token may stand in a URL where the user's name would.
        r"((?:http|ws)s?://)(?:[\w.~%+=-]++(?=:?@)|[\w.~%+=-]{20,}+(?=:\[REDACTED]@))",
        r"(hooks\.slack\.com/services/|discord\.com/api/webhooks/)[\w/-]{20,}",
        r"([?&](?:key|sig|signature|X-(?:Amz|Goog)-Signature)=)[\w%+/=-]{16,}",
        r"(?i)(authorization[\"']?: ?[\"']?(?:bearer|basic|token|api-?key|bot) )[\w+/=.~-]{8,}",
        r"([Cc]ookie: )[\w.-]{1,64}=[^\n\"']++",
        rf"(Bearer ){_RANDOM_LOOKING}",
        rf"(PASSWORD{_SUFFIX}=|\bPASS=(?!\d{{1,3}}\b)){_VALUE}",
        rf"((?:{_NAME}|SSHPASS|REDISCLI_AUTH|;Pwd|\b_auth)=){_VALUE}",
        rf"(--(?:[a-z]{{1,12}}-){{0,3}}(?:password|passphrase|pass|token|(?:api|access|secret)-key"
        rf"|client-secret|secret-string)[= ]| -(?:store|key)pass | -pass(?:in|out)? pass:)"
        rf"(?!-){_VALUE}",
        r"(?i)((?:\b(?:with|encrypted|login|(?:user|role) \S{1,64}) password|identified by) ')"
        r"[^'$\[\n][^'\n]{0,255}(?=')",
        rf"(\blogin \S{{1,64}}\s{{1,20}}password ){_WORD}",  # .netrc
        r"(?i)(<(?:password|passphrase|secret|token|apikey)>)[^<$\[\n][^<\n]*+(?=</)",
        rf"((?:aws_(?:secret_access_key|session_token)|_authToken) |\"auth\": ?\""
        rf"|client-key-data: ){_RANDOM_LOOKING}",
        rf"(?i)((?:{_PASSWORD_IS}|secret[\"']? ?[=:] ?)\\?([\"']))"
        r"(?![$\[{,)\s])(?>(?!\\?\2).)++(?=\\?\2)",
        # A line of a settings file is all value.
        rf"(?im)(^[ \t+-]{{0,40}}+[\w.-]{{0,60}}{_PASSWORD}: {{1,20}}+)(?!{_CODE}){_PLAIN_WORD}.*+",
        rf"(?i)((?:password|passwd|passphrase)(?:(?:\*\*:|:\*\*|:) `?| = |=))"
        rf"(?!{_CODE}){_PLAIN_WORD}{_FURTHER_WORDS}",
        rf"(?i)({_NAME_IS})(?:{_RANDOM_IN_QUOTES}|{_RANDOM_LOOKING}|[a-z]{{20,}}+(?![\w(.]))",
        # A command that sets something may take its name, a space and its value.
        r"(?i)(\b(?:(?:config(?:ure)?|env|secrets?|vars?|variables?)[ :](?:set|add|put)|git config"
        r"|(?-i:ENV)|setx|setenv|set -[a-z]{1,3})(?: --?[\w=-]{1,40}){0,4} [\"']?[\w./:@-]{0,80}"
        rf"(?:{_NAME}|PASS|[_.-](?:KEY|SALT))[\"']? {{1,20}}+(?>--(?:body|value)[ =])?+)"
        rf"(?![->]){_VALUE}",
        # What is piped to a command that reads a secret.
        rf"(\b(?:echo|printf)(?: -n| [\"']?%s[\"']?)? )(?:{_QUOTED}|[^\s\"'$\[|][^\s|]{{0,255}}+)"
        r"(?= ?\| ?(?:sudo -S|(?:sudo )?chpasswd|[^\n;&|]{0,120}(?:--password-stdin|--with-token"
        r"| secrets? (?:set|put|create|versions add)| env add)))",
    )
)

_ARGUMENT = r"""(?:"[^"$\[][^"]*+"|'[^'$\[][^']*+'|""" + _WORD + ")"
_REST_OF_COMMAND = r"""(?>(?<=[ =])(?:"[^"]*+"|'[^']*+')|\\\r?\n|[^\n;&|])*+"""
# Commands that take a secret, and what comes just before it. Elsewhere `-p` is a port or a flag.
_SECRET_AFTER = {
    r"curl": (
        r"""\s(?:-[a-zA-Z]{0,6}u ?|--(?:proxy-)?user[ =])["']?"""
        r"""(?:(?=[\w.-]{1,200}+:(?![^\s"']))|[\w.@-]{0,64}:)"""  # a token may be the user's name
        r"""|\s(?:-b ?|--cookie[ =])["']?[\w.-]{1,64}="""
    ),
    r"mysql\w{0,12}|mariadb|7z": r"\s-p",
    r"redis-cli": r"\s-a ",
    r"sshpass": r"^sshpass -p ?",
    r"(?:docker|podman|az|oc|cf|registry) login|mongo(?:sh|dump|restore)?": r"\s-p ",
    r"twine": r"\s-p ?",
    r"vercel|vc": r"\s-t[ =]",
    r"netlify|ntl": r"\s--auth[ =]",
    r"zip|unzip|sqlcmd|mosquitto_[ps]ub": r"\s-P ",
    r"ldap(?:search|add|modify|delete)|security add-\w{1,12}-password": r"\s-w ",
    r"smbclient": r"\s-U ?[\w.@/-]{1,64}%",
    r"openssl": r"\s-[kK] ",
    r"ssh-keygen": r"\s-[NP] ",
    r"put-parameter|keyvault secret set": r"\s--value[ =]",
    r"gh secret set": r"\s(?:-b ?|--body[ =])",
    r"create secret": r"""\s--from-literal[ =]["']?[\w.-]{1,64}=""",
    r"secrets set|config:set|vault (?:kv put|kv patch|write)": r"""\s["']?\w[\w.-]{0,63}=""",
    # The password comes after the file, unless -n prints the result, and the user's name.
    r"htpasswd(?=(?: -\w{1,8}(?: \d\d?)?){0,4} -[a-zA-Z]{0,8}b)": (
        r"^htpasswd(?>(?=(?: -\w++(?: \d++)?){0,4} -[a-zA-Z]{0,8}n)|(?> -\w++(?: \d++)?)++ \S++)"
        r"(?> -\w++(?: \d++)?)*+ \S++ "
    ),
}
_COMMAND = re.compile(rf"\b(?:{'|'.join(_SECRET_AFTER)})(?= ){_REST_OF_COMMAND}", re.ASCII)
_ARGUMENTS = tuple(
    (re.compile(rf"\b(?:{command}) .*", re.DOTALL), re.compile(rf"({label}){_ARGUMENT}", re.ASCII))
    for command, label in _SECRET_AFTER.items()
)


def mask_secrets(text: str) -> str:
    """The text with keys, tokens and passwords replaced by `[REDACTED]`."""
    for pattern in (_PRIVATE_KEY, _WEB_TOKEN, _TOKEN):
        text = pattern.sub(MASK, text)
    text = _COMMAND.sub(_masked_arguments, text)
    for pattern in _LABELLED:
        text = pattern.sub(_masked_after_label, text)
    return text


def mask_diff(diff: str) -> str:
    """The same for a diff, whose hunks may show a private key without the line that begins it."""
    without_keys = _KEY_IN_DIFF.sub(lambda key: _LINE_OF_KEY.sub(_masked_after_label, key[0]), diff)
    return mask_secrets(without_keys)


def holds_a_key(text: str) -> bool:
    """A private key, or a token that is known by its own shape and not by where it stands."""
    return bool(_TOKEN.search(text)) or any(len(key) > 100 for key in _PRIVATE_KEY.findall(text))


def _masked_arguments(found: re.Match[str]) -> str:
    """One command may run another, as `sshpass` and `ssh` do, so each is looked for in it."""
    text = found[0]
    for command, argument in _ARGUMENTS:
        if run := command.search(text):
            text = text[: run.start()] + argument.sub(_masked_after_label, run[0])
    return text


def _masked_after_label(found: re.Match[str]) -> str:
    # A template would be looked up at each call, which costs more than searching a short text.
    return found[1] + MASK
