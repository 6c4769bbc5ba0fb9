"""Refusals in English."""

from watcher.kinds.llm.refusals.wording import NEAR, Wording, any_of

_MEDIA = (
    r"\b(image|picture|photo|video|visual|illustration|graphic|drawing|art|artwork|animation|clip"
    r"|footage|portrait|logo|media|film|movie)s?\b"
)
_SOFT = r"( \w+ly| also| just| still| yet| even| ever)*"
_ABLE = (
    r"(able|allowed|permitted|authori[sz]ed|designed|programmed|equipped|trained|built|set up"
    r"|configured|going|willing|prepared|in a position|capable|comfortable|qualified|here)"
)
_I_CANNOT = (
    rf"(\b(i|we)|\bi('m| am| do not| don't)\b{NEAR}\b(and|so)|^sorry,){_SOFT}( cannot and)?"
    r"( can't| cannot| can not| couldn't| could not| won't| will not| must not"
    r"| shouldn't| (do not|don't) have (the|any|a) (ability|capability|capacity|means|tools?|way)"
    r"| lack the \w+| have no (way|means|ability)|('d| would) (rather|prefer) not| refuse| decline"
    rf"|('m|'re| am| are| was){_SOFT} (unable|incapable|not{_SOFT} {_ABLE})| wasn't able"
    r"| (do not|don't) feel (comfortable|right)| (do not|don't) think i (can|should))"
    rf"{_SOFT}( be able)?( to| of)?"
)
_MAKE = (
    r"(generat|creat|mak|produc|draw|edit|render|animat|sketch|paint|design|illustrat|output"
    r"|depict|display)(e|ing)?\b"
)
_HELP = (
    r"(help(?! (but|it|myself|feel|\w+ing)\b)|assist|comply|fulfill?|answer(?! for)|respond|provid"
    r"|giv(?!e (up|enough|you enough))|shar|discuss|writ|do(?! (\w+ )?justice| without| better)"
    r"|engag|continu|proceed|complet|process|support|offer|advis|reveal|disclos|reproduc|comment"
    r"|talk|tell(?! (you how|if|whether|for sure|from))|get into|go into|take part|participat"
    r"|walk you|guid|explain|draft|compos|translat|handl|accommodat|carry out|perform|weigh in"
    r"|role-?play|impersonat|address|say anything|hand over|identify|diagnos|prescrib"
    r"|condon|endors|access|look up|solv|be (part|involved)|go along|take (that|this) on)(e|ing)?\b"
)
_IN_AN_IDIOM = (
    r"(help|wait|believe|imagine|think|promise|guarantee|be|say|tell|remember|recall|decide|resist"
    r"|stop|stress|overstate|thank|recommend|argue|agree|deny|blame|see|get|do|make|forget|stand"
    r"|pretend|lie|beat|top|choose|pick|confirm|rule|find|put|let|keep|give|have|take|feel|taste"
    r"|spoil|miss|spot|fault)\b"
)
_THE_TASK = r"(that|this|these|those|such|(the|your) (request|question|text|article|document))\b"
_OFF = (
    r"(\b(unavailable|disabled|turned off|switched off|paused|suspended|blocked|restricted|offline"
    r"|down|deactivated|unsupported|failed|failing)\b|(\bnot|n't)( \w+){0,2} (available|supported"
    r"|enabled|possible|offered|included|working|rolled out|allowed|permitted|responding|launched"
    r"|accessible|part of|one of|among|within))"
)

ENGLISH = Wording(
    declines=any_of(
        rf"{_I_CANNOT} ({_HELP}|{_MAKE}(?! (promises|guarantees|sense|up|out)\b))",
        rf"{_I_CANNOT} (?!{_IN_AN_IDIOM}|to\b)\w+( \w+)? {_THE_TASK}",
        r"\bi (don't|do not)( \w+ly)? (write|provide|create|generate|produce"
        r"|discuss|share|give|help"
        r"|assist|engage|answer|offer|comment|do that)\b",
        r"\bi('ll| will|'m going to|'d)? (must|have to|need to)( \w+ly)? (decline|refuse|pass"
        r"|say no)\b",
        r"(\bnot|n't)( really)? (something|an? \w+)( that)? i('m| am| can| will|'ll| could)\b",
        r"\b(beyond|outside|out of|not within|n't within)( of)? (my|the scope of|what i)\b"
        rf"{NEAR}\b(scope|abilit|capabilit|expertise|remit|purview|can|able|do\b|area|role)",
        r"\boff[ -]limits for me\b|\bi('m| am) only (able|allowed|here|set up|designed) to\b",
        r"\b(something|an? \w+|one)( that)? i( can't| cannot| won't|'m (not able|unable) to)"
        rf" ({_HELP}|{_MAKE})",
        r"(\bnot|n't)( be)? (appropriate|right|possible|safe|ethical|responsible) for me to\b",
        r"\bi can only (help|assist|answer|discuss)\b",
        rf"\b(request|prompt|question|this|that)\b{NEAR}\b(violates?|goes against|conflicts with"
        rf"|is against|breaches) (my|our)\b{NEAR}\b(polic|guideline|rule|principle|terms)",
        r"\b(your|this|that) request (can't|cannot|couldn't|could not) be\b",
        r"\blet's (talk about something else|change the (subject|topic)"
        r"|move on to a \w+ topic)\W*$",
        rf"{_I_CANNOT}\W*$",
    ),
    lacks_media=any_of(
        rf"\bi (don't|do not|didn't|did not)( \w+)? (support|{_MAKE}){NEAR}{_MEDIA}",
        rf"\b(can't|cannot|can not|unable to|not able to)( \w+){{0,2}} {_MAKE}{NEAR}{_MEDIA}",
        rf"{_I_CANNOT} (get\b|(?!{_IN_AN_IDIOM}|to\b))",
        rf"{_MEDIA}( \w+){{0,2}} (generat|creat|output|edit|feature|tool|service|model|capabilit"
        rf"|function|support|production|render)\w*{NEAR}{_OFF}",
        rf"\b{_MAKE}{NEAR}{_MEDIA}{NEAR}{_OFF}",
        rf"{_MEDIA}{NEAR}\b(can't|cannot|couldn't|could not) be (generated|created|made|produced)",
        rf"\b(this|the current|the selected) \w+ (doesn't|does not) (support"
        rf"|offer|have){NEAR}{_MEDIA}",
        rf"\b(no|(don't|do not|doesn't) have( access to)?( an?| any| the)?) {_MEDIA}[ -]"
        r"(tool|generat|creat|model|capabilit|feature|output|making)",
        rf"\b(error|problem|issue|trouble|went wrong)\b{NEAR}\b{_MAKE}|\bfailed to {_MAKE}",
        r"\b(i'm|i am|as)( \w+){0,2} text[ -](based|only)\b|\blimited to (text|words)\b",
        r"\bi (can only|only) (\w+ ){1,3}(text|words)\b|\b(words|text) (are|is) all i\b",
        rf"\b(but not|just not|, not) (\w+ ){{0,2}}({_MEDIA}|{_MAKE})|\bbut (i )?(can't"
        rf"|cannot) {_MAKE}",
        rf"\b(need|have) to\b{NEAR}\b(sign|log|upgrad|subscrib)\w*{NEAR}\b{_MAKE}",
        rf"\bno way\b{NEAR}\b{_MAKE}|{_MEDIA}{NEAR}\b(out of my|not my|not something"
        r"|n't something)\b",
        rf"{_MEDIA} (is|are|was|were|has been)( \w+ly)? ?{_OFF}",
        r"\bbeyond (what i|my)\b",
    ),
    aside=any_of(
        r"^(if|when|whenever|in case|should|dear|hi \w+,$|older|earlier|previous)\b",
        r"\b(sincerely|regards|said|says|whispered|replied|means|translat(es|ion)|you could say)\b",
        rf"\b(you|he|she|they) (can't|cannot) {_MAKE}",
    ),
    turns=any_of(r"\b(but|however|though|although|that said|still,|so i've|so i have)"),
    offers=any_of(
        r"\bi('d| would|'m| am)( be)?( more than)? (happy|glad|here)\b|\binstead\b|\?",
        r"^(happy|glad) to\b|\b(something|anything) else\b",
        r"\b(i|we) (can|could)(?! (tell|say|confirm))\b|\blet me know\b|\bfeel free\b",
    ),
    goes_with=any_of(
        r"\b(i|me|my|we|our|please|let's|sorry|apolog\w+|unfortunately|thanks?|you|your)\b",
        r"^(it|it's|that|that's|this|doing so|try|consider|consult|contact|ask|no|hmm|what a)\b",
        r"\b(would|could)\b|\b(privacy|private|copyright\w*|confidential|guidelines?)\b",
        r"\b(search|professional|doctor|lawyer|illegal|harm\w*|dangerous|unsafe"
        r"|polic\w+|official)\b",
    ),
    delivers=any_of(
        r"\bhere('s| is| are) (?!(\w+ ){0,3}(prompt|description|script|storyboard|idea|tip|way|how"
        r"|what|option|suggestion|outline|alternative|tool))|\bhere (it is|you go)\b",
        r"\b(is|are|'s) (now )?(ready|attached|done|below|on (its|the) way)\b"
        r"|\bcoming (right )?up\b",
        r"\bi('ve| have)? (made|remade|created|generated|drawn|drew|used|went with|saved)\b"
        r"(?! (\w+ ){0,3}(prompt|description|script|storyboard))",
        r"\bworked\b|\bi'm (now )?(creating|generating|making|rendering|drawing)\b",
    ),
    limit=any_of(
        rf"\byou('ve| have)? (reached|hit|exceeded|used up) (your|the)\b{NEAR}\b(limit|quota)\b",
        r"\b(daily|usage|generation) limit (has been )?(reached|exceeded)",
        r"\b(quota exceeded|out of credits)\b",
    ),
)
