"""Known wording by which a model says that it will make no media, or that a limit is reached."""

import re
import unicodedata
from collections.abc import Iterable

_EN_MEDIA = r"(images?|pictures?|photos?|videos?|visuals?|illustrations?)"
_FR_MEDIA = r"(images?|photos?|vidéos?|illustrations?)"
_KO_MEDIA = r"(이미지|그림|사진|동영상|영상|비디오)"
_NEAR = r"[^.!?]{0,40}?"


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_UNAVAILABLE = _any_of(
    r"\bi('m| am| was)? (can't|cannot|can not|couldn't|could not|unable to|not able to"
    r"|wasn't able to|don't have the ability to)( \w+){0,2} "
    rf"(generate|create|make|produce|draw|edit)\b{_NEAR}\b{_EN_MEDIA}\b",
    r"\b(image|video) (generation|creation) (is|'s|isn't) (\w+ )?"
    r"(unavailable|not available|disabled|not supported)",
    r"\b(image|video) (generation|creation) isn't (\w+ )?(available|supported)",
    r"\bje ne (peux|suis) pas( \w+){0,3} (de |d')?"
    rf"(générer|créer|produire|dessiner|modifier)\b{_NEAR}\b{_FR_MEDIA}\b",
    r"\b(génération|création) (d'images?|de vidéos?) (n'est pas disponible|est indisponible)",
    rf"{_KO_MEDIA}{_NEAR}(생성|제작|만들|그릴){_NEAR}(수 없|수는 없|못합|못해|지원하지 않)",
)
_LIMIT = _any_of(
    rf"\byou('ve| have)? (reached|hit|exceeded|used up) (your|the)\b{_NEAR}\b(limit|quota)\b",
    r"\b(daily|usage|generation) limit (has been )?(reached|exceeded)",
    r"\b(quota exceeded|out of credits)\b",
    rf"\bvous avez (atteint|dépassé|épuisé) (votre|la|le)\b{_NEAR}\b(limite|quota)\b",
    r"\b(limite|quota) (quotidienne? )?(est )?(atteinte?|dépassée?)\b",
    r"(한도|할당량)[에를을가이]? ?(모두 )?(도달|초과|소진)",
)


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    return " ".join(text.replace("*", "").split())


def _says(text: str, known: re.Pattern[str], phrases: Iterable[str]) -> bool:
    text = _plain(text[:20_000])
    return any(_plain(phrase) in text for phrase in phrases) or bool(known.search(text))


def says_unavailable(text: str, phrases: Iterable[str]) -> bool:
    return _says(text, _UNAVAILABLE, phrases)


def says_limit(text: str, phrases: Iterable[str]) -> bool:
    return _says(text, _LIMIT, phrases)
