"""A project with every kind of instruction file. Each holds a mark, such as `MARK_root`."""

import json
import re

ALWAYS_THERE = {
    "../home/.claude/CLAUDE.md": "MARK_user @~/personal.md",
    "../home/personal.md": "MARK_user_import",
    "../home/private.md": "MARK_external",
    "../home/.claude/rules/all.md": "MARK_user_rule",
    "../home/.claude/rules/some.md": "---\npaths: db/old/*.py\n---\nMARK_user_path_rule",
    "AGENTS.md": "MARK_agents @docs/agents.md",
    "docs/agents.md": "MARK_agents_import",
    "db/AGENTS.md": "MARK_nested_agents",
    "db/old/one.py": "x = 1\n",
    "web/CLAUDE.md": "MARK_untouched_folder",
    ".claude/rules/plain.md": "MARK_rule @../../docs/rule.md",
    "docs/rule.md": "MARK_rule_import",
    ".claude/rules/deep/er.md": "---\ndescription: MARK_front_matter\n---\nMARK_deep_rule",
    ".claude/rules/notes.txt": "MARK_not_markdown",
    ".claude/rules/list.md": '---\npaths:\n  - "db/**/*.{py,ts}"\n---\nMARK_listed_glob',
    ".claude/rules/commas.md": "---\npaths: web/**, *.py\n---\nMARK_glob_at_any_depth",
    ".claude/rules/folder.md": "---\npaths: db\n---\nMARK_folder_glob",
    ".claude/rules/other.md": '---\npaths: ["web/**"]\n---\nMARK_other_glob',
}
WITH_CLAUDE_MD = {
    "CLAUDE.md": (
        "MARK_root @docs/1.md `@docs/code.md` @docs/stop.md. @docs/part.md#top @docs/a\\ b.md\n"
        "me@docs/mail.md **@docs/bold.md** @~/private.md @docs/logo.png @nobody\n\n"
        "```\n@docs/fence.md\n```\n\n<!-- MARK_comment\n@docs/commented.md -->\n\n"
        "    @docs/indented.md\n\n- @docs/item.md\n"
    ),
    **{f"docs/{hop}.md": f"MARK_hop_{hop} @{hop + 1}.md @../CLAUDE.md" for hop in range(1, 6)},
    **{
        f"docs/{name}.md": f"MARK_{name.replace(' ', '')}"
        for name in ("code", "stop", "part", "a b", "mail", "bold", "fence", "commented", "item")
    },
    "docs/indented.md": "MARK_indented",
    "docs/logo.png": "MARK_picture",
    "CLAUDE.local.md": "MARK_local",
    ".claude/CLAUDE.md": "MARK_inner",
    "../CLAUDE.md": "MARK_parent",
    "../.claude/rules/up.md": "MARK_parent_rule",
    "db/CLAUDE.md": "MARK_nested",
    "db/CLAUDE.local.md": "MARK_nested_local",
    "db/.claude/rules/near.md": "---\npaths: old/*.py\n---\nMARK_nested_rule",
    "db/old/CLAUDE.md": "MARK_excluded",
    ".claude/settings.json": json.dumps({"claudeMdExcludes": ["**/old/CLAUDE.md"]}),
}
TOUCHED = "db/old/one.py"


def marks_in(text):
    return set(re.findall(r"MARK_(\w+)", text))
