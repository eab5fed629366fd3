"""What a column's name says about its role, and the names nearest to a mistyped one."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches

from haogua.phrases import Phrase

# Whole words only, since "paid" ends in id. The capitals find the last word of "PassengerId". NO is nitric oxide.
_IDENTIFIER_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid|name)$|^id[\W_]|[^\x00-\x7f]id$"
    r"|^(?:user|customer|order|invoice|account|item|record|sample|patient|student|phone)[\W_]?(?:id|no\.?|number)$)"
    r"|[a-z](?:Id|ID)$|^No\.?$|(?:序|编|編|学|工|单|账|帐|卡|证|流水|手机|会员|样本)[号號]码?$|^(?:编码|姓名)$"
)
# People share names, and come back. Even so, such a column says only who a row is about.
_PERSONAL_NAME = re.compile(r"(?i)(?:姓名|身份证号?码?|(?:电话|手机)号?码?|联系方式|邮箱|e-?mail|phone)$")
# These count 1, 2, 3 in a time series or a designed experiment, and are features all the same.
_MEASURE_NAME = re.compile(
    r"(?i)^[xt]\d?$|(?<![a-z])(?:time|date|year|quarter|month|week|day|hour|minute|second|period|age|dose)s?(?![a-z])"
    r"|[年季月周日天时期龄]"
)


def words_of(name: str) -> str:
    """`CustomerID` and `customer_id` both give "customer id"."""
    return " ".join(re.sub(r"[\W_]|(?<=[a-z])(?=[A-Z])", " ", name).lower().split())


def is_named_as_measure(name: str) -> bool:
    return bool(_MEASURE_NAME.search(name))


def is_named_as_identifier(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.search(name))


def is_named_as_personal(name: str) -> bool:
    return bool(_PERSONAL_NAME.search(name))


def nearest_names(name: str, known: Sequence[str]) -> Phrase:
    """A sentence with the known names that are most like `name`, or else with all of them."""
    spellings = {folded(each): each for each in reversed(known)}
    # The usual cutoff of 0.6 would miss a name of two Chinese characters with one wrong.
    nearest = [spellings[match] for match in get_close_matches(folded(name), spellings, cutoff=0.5)]
    nearest = nearest or [own for key, own in reversed(spellings.items()) if folded(name) in key][:3]
    return Phrase("command.nearest", names=nearest) if nearest else Phrase("command.choices", names=list(known))


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()
