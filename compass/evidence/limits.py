"""The limits that the user has set."""

from compass.evidence.language.message import read_message
from compass.model.conversation import Conversation
from compass.model.write import StatedLimit


def limits_in_force(conversation: Conversation) -> tuple[StatedLimit, ...]:
    texts = [(each.text, each.source) for each in conversation.instructions]
    texts += [(words.text, "") for words in conversation.user_words]
    found = (
        StatedLimit(limit.quote, source)
        for text, source in texts
        for limit in read_message(text).limits
    )
    return tuple(dict.fromkeys(found))
