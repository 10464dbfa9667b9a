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
)
# A token may follow an escape that ends in a letter: `\n`, `%3D` or a colour code such as `[32m`.
_TOKEN_START = r"(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[\d\[]m)"
_TOKEN = re.compile(rf"(?:{_TOKEN_START})(?:{'|'.join(_TOKENS)})", re.ASCII)
_WEB_TOKEN = re.compile(r"eyJ(?<![\w-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*", re.ASCII)

_KEY_LABEL = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_WHOLE_KEY = rf"(?:[^-]|-(?!----))*+-----END {_KEY_LABEL}"
_CUT_OFF_KEY = r"(?:(?:\s|\\[nr])*+[A-Za-z0-9+/=]{16,}+)*+"
_PRIVATE_KEY = re.compile(rf"-----BEGIN {_KEY_LABEL}(?:{_WHOLE_KEY}|{_CUT_OFF_KEY})")

# A value that starts with `$` names a secret without showing it, and `[` starts the mask itself.
_QUOTED = r"""(?:"[^"$\[\n][^"\n]{0,255}"|'[^'$\[\n][^'\n]{0,255}')"""
_WORD = r"""[^\s"'`$\[<(;&|][^\s"'`;&|]*+"""
_RANDOM_LOOKING = r"(?=[\w+/=.~!@#%^*-]{0,40}\d)[\w+/=.~!@#%^*-]{8,}+"
_OPTIONS = r"[^\n;&|]{0,200}?"
_NAME = r"(?:PASSWORD|PASSWD|SECRET|TOKEN|(?:API|ACCESS|ACCOUNT|PRIVATE|SECRET)[_-]?KEY)"

# Group 1 says that a secret follows, and stays.
_LABELLED = tuple(
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(://[^\s/:@]{0,128}:)[^\s/$\[][^\s/]{0,255}(?=@)",
        r"(hooks\.slack\.com/services/|discord\.com/api/webhooks/)[\w/-]{20,}",
        r"(?i)(authorization[\"']?: ?[\"']?(?:bearer|basic|token) )[\w+/=.~-]{8,}",
        rf"(Bearer ){_RANDOM_LOOKING}",
        rf"((?:{_NAME}|_PASS|MYSQL_PWD)=)(?:{_QUOTED}|{_WORD})",
        rf"(--(?:password|token|api-key|client-secret)[= ])(?!-)(?:{_QUOTED}|{_WORD})",
        rf"(\bcurl [^\n]{{0,200}}?(?:-u|--user) [\"']?[\w.@-]{{1,64}}:){_WORD}",
        rf"(\b(?:(?:mysql\w*|mariadb){_OPTIONS} -p|redis-cli{_OPTIONS} -a "
        rf"|(?:sshpass|(?:docker|podman|az) login|mongosh){_OPTIONS} -p ))(?:{_QUOTED}|{_WORD})",
        r"(?i)((?:\b(?:with|encrypted|login|(?:user|role) \S{1,64}) password|identified by) ')"
        r"[^'$\[\n][^'\n]{0,255}(?=')",
        rf"(aws_(?:secret_access_key|session_token) ){_RANDOM_LOOKING}",
        rf"(?i)({_NAME}[\"']? ?[=:] ?[\"']?){_RANDOM_LOOKING}",
    )
)


def mask_secrets(text: str) -> str:
    """The text with keys, tokens and passwords replaced by `[REDACTED]`."""
    for pattern in (_PRIVATE_KEY, _WEB_TOKEN, _TOKEN):
        text = pattern.sub(MASK, text)
    for pattern in _LABELLED:
        text = pattern.sub(_masked_after_label, text)
    return text


def _masked_after_label(found: re.Match[str]) -> str:
    # A template would be looked up at each call, which costs more than searching a short text.
    return (found[1] or "") + MASK
