"""What a sentence does: order, ask, report a problem or merely remark."""

import re
from enum import Enum, auto

from compass.evidence.language.words import FUNCTION_WORDS, any_of, phrase_pattern, word_set


class Mood(Enum):
    REQUEST = auto()  # "rename it", "could you rename it?", "it should be blue"
    QUESTION = auto()  # "does it fail locally?", "explain the cache"
    REVIEW = auto()  # "review this branch"
    LOOK = auto()  # "investigate", "run the tests": people often expect a fix to follow
    LEADING = auto()  # "isn't there a library for this?": a suggestion, put as a question
    PROBLEM = auto()  # "the page is blank"
    REMARK = auto()


def _opening(phrases: str) -> re.Pattern[str]:
    return re.compile(any_of(phrases) + r"\b")


CHANGE_VERBS = word_set("""
    add address adjust align allow amend append apply archive avoid backport begin bin block break
    bounce bring build bump cache call cap carry centre center change cherry-pick clean cleanup
    clear close combine comment commit complete configure connect consolidate continue convert copy
    correct create cut decrease dedupe default delete deploy deprecate disable discard display ditch
    document double downgrade draft drop edit enable ensure erase expand export expose extend
    extract factor fill finish fix flatten flip force fold format generate get give go handle harden
    hide hook implement import improve include increase indent initialise initialize inline insert
    install integrate introduce keep kill land lint log lower make mark merge migrate mock modernise
    modernize modify move nuke open optimise optimize overwrite park patch pin polish populate port
    prep prepare prevent proceed proofread prune publish pull purge push put raise rebase rebuild
    redo reduce refactor reformat regenerate release remove rename reorder reorganise reorganize
    repair replace reply reset resolve restart restore restructure resume retry return revert reword
    rework rewrite rip rm roll save scaffold scrap send set setup ship shorten simplify skip sort
    speed split squash stage standardise standardize start stash stop store strip stub support swap
    switch sync tag take throw tidy tighten toggle translate trim try turn tweak undo unify
    uninstall update upgrade use wipe wire wrap write
""")

_FILLER = any_of("""
    ok, okay, k, so, now, please, pls, plz, just, also, then, and, but, hey, hi, claude, first,
    next, finally, oh, ah, hm+, um+, emm, ugh, lol, well, right, alright, great, good, nice, cool,
    thanks, thank you, actually, anyway, btw, by the way, quickly, kindly, simply, honestly, sorry,
    go ahead and, quick (?:question|q|one), one more thing, question, hypothetically, roughly,
    out of (?:curiosity|interest), curious, in that case, if so, if not, if yes, otherwise, for now
""")
_OPENING = re.compile(rf"(?:[\W\d_]|{_FILLER}\b)*+")

_REQUEST_FRAME = _opening(r"""
    (?:cant?|could|would|will) (?:you|u|ya|we)(?: mind)?, do you mind, mind(?= \w+ing),
    (?:is there )?any chance (?:you|we) (?:can|could), any chance of, shall we, lets, let us,
    (?:do you )?think (?:you|we) (?:can|could), are you able to, would you be able to,
    (?:would it be|is it) possible (?:for you )?to, why dont (?:you|we), why not, how about,
    (?:i|we) (?:do |really |just |also |still )?(?:want|need|would like)(?: you)? to, we have to,
    (?:id|wed) (?:\w+ )?(?:like|love|prefer)(?: you)? to, (?:want|need|care|time) to, wanna,
    (?:i was |im )?wondering if (?:you|we) (?:can|could), help me, feel free to, be sure to,
    (?:you|we) (?:can|may|should|could|must|might), (?:can|could) i (?:get|have),
    can (?:it|this|that|they|the(?: [\w.-]+){1,3})
    (?:please|also|just|be(?=.*(?:instead|please|too\b)))
""")
_WISH = phrase_pattern(r"""
    should(?:nt)? (?:\w+ )?(?:be|have|say|use|show|return|go|get|work|take), supposed to, meant to,
    (?<!\bi )(?:needs? (?:to|\w+ing)|has to|have to|must), ought to,
    (?:id|i would) (?:like|love|prefer),
    (?:i|we) (?:want|need) (?:a|an|it|this|that|them|some)(?! (?:for|to know)),
    would be (?:nice|great|good|better), go ahead, go for it, have at it, do it, do so, can go,
    make sure, todo, \w+ (?:please|pls)(?=[.!]*$)
""")
_FOR_AN_ANSWER = _opening(r"""
    explain(?:ing)?, describe, tell(?:ing)? me, show me, walk(?:ing)? me, talk me, remind me,
    teach me, summari[sz]e, compare, list, count, estimate, clarify, outline,
    let me know(?! (?:when|once|if you)), understand, know,
    give me (?:\w+ )*(?:overview|summary|rundown|idea|estimate|list|opinion|thoughts|sense|tour),
    give me (?:\w+ )*(?:explanation|options|breakdown|take|gist), learn, pros and cons, thoughts,
    (?:im |i am |i was |i )?(?:wondering|curious|wonder), any thoughts, brainstorm, discuss, talk,
    think (?:about|through), report back, suggest, recommend, advise, eli5
""")
_FOR_A_REVIEW = _opening(r"""
    review(?:ing)?, audit, critique, assess, (?:look|read|go) over, sanity.check, code.review,
    (?:do|give \w+|get|have) an? (?:\w+ )?(?:review|audit|once.over|second opinion), skim, rate
""")
_FOR_A_LOOK = _opening(r"""
    investigate, debug, diagnose, look(?:ing)?, (?:take|have) a (?:\w+ )?look, check(?! out),
    verify, validate, confirm, find, figure out, work out, see, read, (?:re-?)?run, evaluate, eval,
    analy[sz]e, inspect, search, grep, explore, trace, dig, research, reproduce, profile
""")
_ASKS = _opening(r"""
    whats?(?! (?:i|we|id)\b), why, hows?, wheres?, which, whos?, whose,
    when (?:do|does|did|is|was|will|would|were|are), (?:does|did|is|are|was|were|has|am)(?= ),
    (?:do|have|will|would|can|could|should) (?:i|we|you|they|it|this|that|the|these|those|any\w*),
    (?:will|would|could) \w+(?=.*\?), (?:anything|anyone|any \w+)(?=.*\?)
""")
_DO_IT = _opening("(?:do|have) (?:it|this|that|the|these|those)")
_LEADS = phrase_pattern(r"""
    ^(?:isnt|arent|doesnt|dont|didnt|shouldnt|wouldnt|couldnt|cant|wont|wasnt|havent),
    ^(?:is|are) there (?:no|not|an? (?:better|simpler|easier|way)), ^what about, ^what if,
    ^(?:do|did|dont) (?:we|you) (?:\w+ )?(?:need|have|want|forget|miss|mean), ^should (?!i\b)\w+,
    ^(?:did|have) (?:you|we), ^why (?:did|didnt|are|arent|havent|would) you, ^what do you mean,
    ^are you sure, ^could it be,
    ^how (?:do|can|could) (?:we|i) (?:fix|get|make|stop|solve|avoid|prevent), maybe, perhaps,
    whats? (?:is )?(?:going on|happening|happened|wrong|up with), any ideas?(?! wh[oe]| which),
    (?:better|simpler|easier|cleaner|nicer)\b.*\b(?:way|place), right\W*$, no\W*$,
    still (?:\w+ing|not|no|broken|fails?), ^(?:why|how)\b.* still
""")
_WANTS_BETTER = re.compile(r"wonder\w* (?:if|whether) .*\b(?:better|simpler|should|could)\b")
# Other people's remarks are reviewed in order to act on them.
_FEEDBACK = phrase_pattern("comments?, feedback, suggestions?, findings")
_TROUBLE = phrase_pattern(r"""
    broken?, breaks, fail(?:s|ed|ing|ures?)?, crash\w*, errors?, exception, traceback, bugs?, wrong,
    incorrect, missing, hangs?(?! on\W*(?:$|a sec)), stuck, slow, flaky, leak\w*, blank, typos?,
    regress\w+, panics?,
    (?:dont|isnt|arent|not|never|stopped) (?:\w+ing|work|load|show|see),
    (?:doesnt|didnt|wont|cant|no longer) (?!know|matter|want|remember)\w+,
    (?:vanish|disappear|freez)\w+, (?:times|timed|timing) out, keeps? \w+ing, twice, duplicated?,
    ugly, annoying, confusing, too \w+, warnings?, conflicts?, red
""")
_OBJECT_STARTS = word_set("""
    the a an it this that them these those all my our up out off us both every everything some
""")
_MOST_CLAUSES = 8
_NOT_VERBS = word_set("""
    apparently basically currently given got guess heard looks makes means noticed saw says seems
    sounds suppose think thought today tomorrow turns yesterday
""")
_POLITE = r" (?=(?:can|could|would) (?:you|we) |please |pls |if so )"
_CLAUSE_BREAK = re.compile(
    r"[,:(] ?| [-–—]+ | (?=please |pls |if so )| and (?=(?:then )?fix\b|can you )"
)
_JOINED_CLAUSE = re.compile(rf"[,:(] ?| [-–—]+ | (?:and|then|but|so|&) |{_POLITE}")


def without_opening(clause: str) -> str:
    """The clause from its first word that matters: "ok so please fix it" gives "fix it"."""
    opening = _OPENING.match(clause)
    return clause[opening.end() :] if opening else clause


def moods_of(sentence: str) -> frozenset[Mood]:
    """The moods of the clauses of a `plain` sentence."""
    start = without_opening(sentence)
    asks = bool(_ASKS.match(start)) and not _REQUEST_FRAME.match(start)
    # In "how does it parse and validate the input?" the second verb orders nothing.
    clauses = (_CLAUSE_BREAK if asks else _JOINED_CLAUSE).split(start, maxsplit=_MOST_CLAUSES)
    has_mark = "?" in sentence[-4:]
    moods = {
        _mood_of(without_opening(clause), is_first=not index, has_mark=has_mark)
        for index, clause in enumerate(clauses)
    }
    if has_mark and moods <= {Mood.REMARK, Mood.PROBLEM}:
        moods.add(Mood.LEADING)
    return frozenset(moods)


def _mood_of(clause: str, *, is_first: bool, has_mark: bool) -> Mood:
    framed = False
    while frame := _REQUEST_FRAME.match(clause):
        clause, framed = without_opening(clause[frame.end() :]), True
    if _FOR_AN_ANSWER.match(clause):
        return Mood.LEADING if _WANTS_BETTER.search(clause) else Mood.QUESTION
    if _FOR_A_REVIEW.match(clause):
        return Mood.LOOK if _FEEDBACK.search(clause) else Mood.REVIEW
    if _FOR_A_LOOK.match(clause):
        return Mood.LOOK
    if framed:
        return Mood.REQUEST
    # Without a mark, a later "which" or "where" only continues a statement.
    if (has_mark or (is_first and not _DO_IT.match(clause))) and _ASKS.match(clause):
        return Mood.LEADING if _LEADS.search(clause) else Mood.QUESTION
    if _is_order(clause) or _WISH.search(clause):
        return Mood.REQUEST
    return Mood.PROBLEM if _TROUBLE.search(clause) else Mood.REMARK


def _is_order(clause: str) -> bool:
    first, second, *_ = [word.strip(".!?") for word in clause.split(maxsplit=2)] + ["", ""]
    if first in CHANGE_VERBS:
        return second not in ("is", "was", "are", "has", "fails", "failed")
    if first == "do":
        return second != "not"
    if first == "if":  # "if it's under 12 raise it"
        return not CHANGE_VERBS.isdisjoint(clause.split()[3:])
    # No list holds every verb, but little else comes before "the" or "it": "zap the cache".
    is_other = first in FUNCTION_WORDS or first in _NOT_VERBS or first.endswith(("ing", "ed", "ly"))
    return first.isalpha() and not is_other and second in _OBJECT_STARTS and first != "need"
