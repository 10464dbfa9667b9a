#!/bin/sh
# The plugin's hook. It hands the event to the installed package, or says how to install that.

# Other programs are called compass too. The quick test knows our launcher; a shim needs the slow one.
is_ours() {
    [ -f "$1" ] && [ -x "$1" ] || return 1
    grep -q 'compass\.cli' "$1" && return
    "$1" --version </dev/null 2>/dev/null | grep -q '^compass [0-9]'
}

set -f
IFS=:
for folder in $PATH "$HOME/.local/bin" "$CLAUDE_PLUGIN_ROOT/.venv/bin"; do
    # A relative entry would run a program of the project's choosing.
    case $folder in /*) ;; *) continue ;; esac
    if is_ours "$folder/compass"; then
        COMPASS_VIA_PLUGIN=1 "$folder/compass" hook && exit
        break
    fi
done

cat >/dev/null

# `compass install` from an environment that is not on the PATH has hooks of its own.
grep -qs 'hooks/client\.py' "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/settings.json" \
    "$CLAUDE_PROJECT_DIR/.claude/settings.json" "$CLAUDE_PROJECT_DIR/.claude/settings.local.json" &&
    exit

case $1 in SessionStart | UserPromptSubmit | PreToolUse)
    root=$(printf %s "$CLAUDE_PLUGIN_ROOT" | tr -d '[:cntrl:]' | sed "s/'/'\\\\''/g; s/[\\\\\"]/\\\\&/g")
    printf '{"systemMessage": "%s %s"}\n' \
        "Compass is not checking writes: its Python package, compass-gate, is missing or broken." \
        "Run: uv tool install --reinstall '$root' (or pipx install --force)."
    ;;
esac
