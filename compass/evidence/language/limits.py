"""Limits as people state them: "don't touch X", "leave X alone", "tests only", "I'll push"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from compass.evidence.language.moods import without_opening
from compass.evidence.language.words import (
    Terms,
    any_of,
    excerpt,
    paths_in,
    phrase_pattern,
    plain,
    terms,
    word_set,
)

ANY_CHANGE = "touch"
EVERYTHING = "anything"


@dataclass(frozen=True)
class Limit:
    quote: str  # as the user wrote it
    clause: str  # the `plain` text that states it
    verbs: str  # what may not be done; `ANY_CHANGE` for every kind of write
    about: str  # what it may not be done to, or for `only`, the one thing that may change
    exception: str = ""
    only: bool = False
    lasting: bool = False  # "never", "from now on": meant to outlive the current request

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return paths_in(self.about)

    @cached_property
    def terms(self) -> Terms:
        return terms(self.about)


_TOUCH = any_of(r"""
    touch(?:ing)?, (?:hand.)?edit(?:ing)?, modify(?:ing)?, chang(?:e|ing), alter(?:ing)?,
    mess(?:ing)? with, writ(?:e|ing) (?:to|in|into), updat(?:e|ing), (?:re|over)writ(?:e|ing),
    refactor(?:ing)?, go near, work(?:ing)? (?:on|in),
    mak(?:e|ing) (?:any )?(?:changes|edits)(?: to| in)?
""")
_ACT = any_of(r"""
    force.push\w*, (?:git )?(?:commit|push|amend|rebas|merg|squash|reset|stash|tag)\w*, deploy\w*,
    publish\w*, releas\w+, (?:un)?install\w*, upgrad\w+, bump\w*, delet\w+, remov\w+, drop\w*, rm,
    wip\w+, renam\w+, mov\w+, (?:re)?format\w*, appl\w+, migrat\w+, open\w*, clos\w+, post\w*,
    send\w*, restart\w*, bounc\w+, creat\w+, add\w*, mak\w+, writ\w+, (?:re)?generat\w+,
    introduc\w+,
    pull(?:ing)? in, put\w*, us\w+, import\w*, call\w*, print\w*, log\w*, run\w*, skip\w*,
    disabl\w+, fix\w*, implement\w*, start\w*, cod(?:e|ing), build\w*, do(?:ing)?
""")
_VERB = rf"(?:{_TOUCH}|{_ACT})\b"
_NEGATION = any_of(r"""
    (?:i |we )?(?:dont|do not) want (?:you )?(?:to|(?=\w+ing)), dont, do not, never, must ?no?t,
    should ?no?t, (?:you|we) (?:cant|cannot|may not), not (?:allowed |permitted )?to,
    rather you didnt, under no circumstances?(?: should you)?, on no account, stop, quit, avoid,
    without, refrain from, hold off(?: on)?, no(?: more)?(?= \w+ing\b)
""")
_FORBIDS = re.compile(
    rf"\b{_NEGATION} ?(?:(?:ever|go|actually|directly|manually|you|yet|just|even|try to) )*"
    rf"(?P<verbs>{_VERB}(?:(?:,|,? or|,? and|/) ?{_VERB})*)(?P<about>.*)"
)
_MAY_FORBID = any_of(
    "you, we, please, pls, and, but, so, just, also, sure, remember, rule, ok, now"
)
_OTHER_SUBJECT = re.compile(rf"\b(?!{_MAY_FORBID} $)\w+ $")
_ANY_SUBJECT = ("without", "not to", "rather", "i ", "we ", "you ", "no ")

_AS_IT_IS = any_of("""
    alone, untouched, unchanged, intact, be$, (?:exactly |just )?as.(?:it |they )?(?:is|are),
    (?:the way|where) (?:it is|they are), (?:exactly )?the same, out of (?:it|this), frozen, stable
""")
_PROTECTS = tuple(
    re.compile(pattern)
    for pattern in (
        r"\b(?:leave|leaving|keep|keeping) (?P<about>(?:(?! and leave )[^,]){1,80}?) " + _AS_IT_IS,
        r"\b(?:hands off|(?:stay|keep) (?:out of|away from|off)|steer clear of) (?P<about>.*)",
        r"\bno (?:more )?(?:changes?|edits?|writes|modifications) (?:to|in|under) (?P<about>.*)",
        # To skip a test is to change it.
        r"(?:^|[,:] |\bbut )(?:skip|exclude) (?!\S*(?:test|spec))(?P<about>[\w.-]*[./]\S+)",
        r"\bnothing (?:in|under) (?P<about>[^,]{1,60}?) (?:should|may|can|gets|changes)",
    )
)
_IS_PROTECTED = re.compile(
    " "
    + any_of(rf"""
        (?:is|are) (?:\w+ )?(?:frozen|off.limits|read.only|locked|sacred|untouchable|a no.go),
        (?:is|are) (?:out of (?:scope|bounds)|not (?:yours|ours|in scope)|out(?=\W*$|,)), can wait,
        (?:is|are) not to be \w+, (?:must|should|can|may)(?: not|nt|not|t| never) (?:change|move),
        (?:must|should|can|may)(?: not|nt|not|t| never) be (?:changed|edited|touched|modified),
        (?:(?:ha(?:s|ve)|needs?) to |must |should )?(?:stay|remain)s? (?:[\w.]+
        ){{0,6}}?{_AS_IT_IS}, can stay(?= \w+ for now|\W*$| as\b| for now), stays?(?: put)?\W*$,
        (?:belongs? to|(?:is|are) owned by), (?:is|are) (?:fine|good|correct) as,
        (?:is|are) already (?:done|correct|right|fine|final), already has (?:all|everything),
        (?:needs? no|(?:doesnt|dont|shouldnt) need (?:any |to )?)\s?(?:chang|touch|edit)\w+
    """)
)
_NO_THING = re.compile(
    r"(?:^|[,:] ?|\b(?:and|but|so|with|please|want) )(?:no|zero|dont want any) (?:more )?"
    r"(?P<about>[^,]{1,60})"
)
_MINE = re.compile(
    rf"\b(?:(?:ill|i will|let me) (?:do the |handle the |review and )?(?P<verbs>{_ACT})\b"
    rf"|leave (?:the )?(?P<left>{_ACT}) to me|(?P<owned>{_ACT}) (?:is|are) (?:mine|my job))"
)
_NO_WRITES = phrase_pattern(r"""
    ^read.only, (?:this is|its|stay|keep it|be) read.only, look but dont touch, ^plan only,
    (?:just|only) (?:a |the |give me a )?plan, (?:analysis|review|discussion|answer|report) only,
    before (?:you )?(?:chang|touch|edit|writ|do|mak)\w* any\w*, ^change nothing, ^touch nothing
""")
_ONLY = tuple(
    re.compile(pattern)
    for pattern in (
        rf"\bonly {_TOUCH} (?P<about>.*)",
        rf"\b{_TOUCH} only (?P<about>.*)",
        r"\b(?:stick to|stay (?:in|inside|within)|nothing outside(?: of)?) (?P<about>.*)",
        r"\b(?:keep|limit|confine|restrict) (?:\w+ )?(?:changes?|edits|it|this|yourself|work) "
        r"(?:to|in|inside|within) (?P<about>.*)",
        r"(?:^|[,:] )only (?:in|inside|under|within) (?P<about>.*)",
        r"(?:^|[,:] |\b(?:in|its|is) )(?P<about>(?:[\w./*-]+ ){0,2}[\w./*]+)[ -]only"
        r"(?= ?(?:[.,!;:]|$|please|pls|today|for (?:now|this)|this |change))",
        r"(?:^|[,:] )(?P<about>[^,]{1,80}),? (?:and )?nothing else",
    )
)
_NO_PACKAGES = phrase_pattern(r"""
    (?:standard library|stdlib)[ -]only,
    (?:only|just|stick to) (?:use )?(?:the )?(?:standard lib\w*|stdlib), (?:zero|no).dep\w*,
    dependency.free
""")
_ONLY_IF_NO = re.compile(
    r"\b(?:only if|as long as|provided) (?:it|that|this|you) (?:doesnt|dont) \w+"
)
# Most sentences state no limit, and this one search spares them all the others.
_CUE = re.compile(
    r"\b"
    + any_of(r"""
        do(?:n['’]?t|es), no, never, must, should, can, stop, quit, avoid, without, refrain, hold,
        leav, keep, hands, stay, steer, stick, remain, frozen, off.l, read.o, locked, sacred, only,
        (?:is|are) out, just, i['’]?ll, i will, let me, mine, my job, before, limit, confine, need,
        restrict, belong, owned, already, fine as, correct as, rather, untouch, std, standard lib,
        skip, exclude
    """)
)
_OBJECT_END = re.compile(
    r",(?! (?:or |and )?[\w.-]*[./]\w)| [-–—]+ |[(:;!]|\.$"
    r"| (?:because|since|as|so|but|just|while|which|that is|thats|its|they|i|im|ill|we|you|then)\b"
    r"| (?:for|in|during|on) (?:this|now|the moment|any reason)\b"
    r"| (?:this time|this week|under any)\b"
    r"| and (?!(?:the )?[\w.-]*[./]\w)"
)
_EXCEPTION = re.compile(
    r" (?:except|other than|apart from|besides|outside|beyond|but(?= the| \S*[./]))\b"
)
# "Unless asked" is how every limit works. Any other condition is beyond these rules to test.
_ON_REQUEST = any_of("i, me, ask, my, check, explicit, (?:the )?user, approv, permi, being, told")
_CONDITION = re.compile(rf"\b(?:unless|until|if|when|whenever|without|before)\b(?! {_ON_REQUEST})")
_LASTING = phrase_pattern("""
    never, ever, always, rules?, from now on, stop, no more, frozen, off.limits, today, session
""")
_IDLE_WORDS = word_set("""
    any at all for now yet please pls today here just the a an this time right moment in of more
    directly manually ever again either though first myself yourself
""")
_ALL_THINGS = word_set("""
    anything thing files file code changes change edits edit writes fixes working tree repo
    repository implementation implementing coding modifications
""")
_PRONOUNS = word_set("it that them those these there one")
_THE_NOUN = re.compile(r"\bthe (\w+) (?:so|and|but)\b")
_WHOLE_JOB = re.compile(r"(?:fix|implement|start|cod|build)")


def limits_in(sentences: Sequence[str]) -> Iterator[Limit]:
    for index, sentence in enumerate(sentences):
        if (_CUE.search(sentence.lower()) and not sentence.endswith("?")) or "without" in sentence:
            earlier = sentences[index - 1] if index else ""
            yield from _Sentence(sentence, earlier).limits()


class _Sentence:
    def __init__(self, text: str, earlier: str) -> None:
        self.text = text
        self.plain = plain(text)
        self.earlier = earlier

    def limits(self) -> Iterator[Limit]:
        yield from self._prohibitions()
        yield from self._protections()
        for pattern in _ONLY:
            if match := pattern.search(self.plain):
                yield self._limit(match[0], ANY_CHANGE, _object(match["about"]), only=True)
        if match := _NO_WRITES.search(without_opening(self.plain)):
            yield self._limit(match[0], ANY_CHANGE, EVERYTHING)
        if match := _NO_PACKAGES.search(self.plain):
            yield self._limit(match[0], "add", "dependencies")
        if match := _MINE.search(self.plain):
            yield self._limit(match[0], match["verbs"] or match["left"] or match["owned"], "")
        if match := _ONLY_IF_NO.search(self.plain):
            about = _object(self.plain[match.end() :])
            yield self._limit(self.plain[match.start() :], ANY_CHANGE, about)

    def _prohibitions(self) -> Iterator[Limit]:
        position = 0
        while match := _FORBIDS.search(self.plain, position):
            position = match.start("about")
            before = self.plain[: match.start()]
            if not match[0].startswith(_ANY_SUBJECT) and _has_other_subject(before, match[0]):
                continue
            head, *rest = _EXCEPTION.split(match["about"], maxsplit=1)
            about, exception = _object(head), _object(rest[0]) if rest else ""
            if _CONDITION.search(about):
                continue
            clause = self.plain[match.start() : position + match["about"].find(about) + len(about)]
            verbs = ANY_CHANGE if re.search(_TOUCH, match["verbs"]) else match["verbs"]
            verbs, about = self._resolve(verbs, about, before)
            if about == EVERYTHING and exception:
                yield self._limit(clause, ANY_CHANGE, exception, only=True)
            else:
                yield self._limit(clause, verbs, about, exception=exception)

    def _protections(self) -> Iterator[Limit]:
        for pattern in _PROTECTS:
            if match := pattern.search(self.plain):
                before = self.plain[: match.start()]
                yield self._limit(match[0], *self._resolve(ANY_CHANGE, match["about"], before))
        if match := _IS_PROTECTED.search(self.plain):
            before = self.plain[: match.start()]
            subject = re.split(r"[,:] | (?:but|so|because|and) ", before + " ")[-1].strip()
            subject = subject or next(iter(paths_in(before)), "it")
            yield self._limit(subject + match[0], *self._resolve(ANY_CHANGE, subject, before))
        for match in _NO_THING.finditer(self.plain):
            about = _object(match["about"])
            if about.strip("`'\"") == "any":  # TypeScript's
                continue
            _, resolved = self._resolve(ANY_CHANGE, about, "")
            clause = self.plain[match.start() : match.start("about") + len(about)]
            yield self._limit(clause, ANY_CHANGE if resolved == EVERYTHING else "have", resolved)

    def _resolve(self, verbs: str, about: str, before: str) -> tuple[str, str]:
        """Spell out an object that is a pronoun, is left out, or stands for every file."""
        about = _object(about)
        words = set(re.findall(r"[\w./*-]+", re.split(r"\b(?:until|unless|without)\b", about)[0]))
        words -= _IDLE_WORDS
        if _WHOLE_JOB.match(verbs) and words <= _PRONOUNS | _ALL_THINGS:
            return ANY_CHANGE, EVERYTHING
        if words & _PRONOUNS and words <= _PRONOUNS | {"file", "folder", "directory"}:
            named = paths_in(before) or paths_in(self.earlier) or _THE_NOUN.findall(before)
            return verbs, named[-1] if named else about
        if words <= _ALL_THINGS and (verbs == ANY_CHANGE or (words and verbs[:2] in ("wr", "do"))):
            return ANY_CHANGE, EVERYTHING
        return verbs, about

    def _limit(
        self, clause: str, verbs: str, about: str, *, exception: str = "", only: bool = False
    ) -> Limit:
        # A long sentence is quoted from the word at which the limit starts.
        skipped = self.plain[: max(self.plain.find(clause), 0)].count(" ")
        quote = self.text if len(self.text) <= 70 else self.text.split(" ", skipped)[-1]
        lasting = bool(_LASTING.search(self.plain))
        return Limit(excerpt(quote), clause, verbs, about, exception, only, lasting)


def _object(text: str) -> str:
    return _OBJECT_END.split(text, maxsplit=1)[0].strip()


def _has_other_subject(before: str, prohibition: str) -> bool:
    """ "Users don't update their profile" describes, where "it must not print" forbids."""
    return not prohibition.startswith(("must", "should")) and bool(
        _OTHER_SUBJECT.search(before[-30:])
    )
