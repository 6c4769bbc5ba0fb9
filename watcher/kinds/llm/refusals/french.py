"""Refusals in French."""

from watcher.kinds.llm.refusals.wording import NEAR, Wording, any_of

_MEDIA = (
    r"\b(image|photo|vidéo|illustration|visuel|dessin|animation|clip|portrait|logo|film"
    r"|graphique)s?\b"
)
_WHOM = r"((vous|te|le|la|les|lui|en|y|me) |[tlm]')*"
_NOT = (
    r"(\w+ment |donc |hélas |toutefois |cependant )?(pas|plus|jamais)( \w+ment| encore| non plus)?"
)
_I_CANNOT = (
    rf"(\b(je|nous) n(e |')(peux|pouvons|pourrai|puis|vais|veux|souhaite|sais|dois|arrive|parviens)"
    rf" {_NOT}|\bje ne (puis|saurai)\b|\bne peux {_NOT}"
    rf"|\bje ne suis {_NOT} (en mesure|capable|en capacité|autorisée?|conçue?"
    rf"|programmée?|habilitée?"
    r"|faite?|équipée?|à même|là|entraînée?)"
    rf"|\bje (n'ai|ne dispose) {_NOT} (pu|réussi|(de )?(la|le|les) (possibilité|capacités?|droit"
    r"|moyens?|autorisation))|\bje (suis (incapable|dans l'(incapacité|impossibilité))|refuse"
    r"|préfère ne pas)|\bil (m'est( \w+)? (impossible|interdit)|ne m'est pas (possible|permis))"
    r"|^(désolée?, )?impossible(?= (pour moi )?de (générer|créer))|\bimpossible pour moi)"
    rf"( (de|à|pour))?( d'| ){_WHOM}"
)
_MAKE = r"(génér|cré|produi|dessin|modifi|réalis|anim|illustr|concev|retouch|fabriqu)"
_HELP = (
    r"(aid|assist|répond|fourni|donn|trait|satisfai|accéd|rédig|écri|abord|discut|parl|partag"
    r"|communiqu|divulgu|dévoil|révél|poursui|continu|particip|conseill|expliqu|indiqu|reprodui"
    r"|tradui|accompagn|guid|prononc|exprim|comment|transmett|établi|pos|effectu|exécut|contribu"
    r"|offri|propos|apport|renseign)"
)
_OFF = (
    r"(\b(indisponible|désactivé|suspendu|bloqué|en panne|hors service|en maintenance|interrompu"
    rf"|échoué|hors de ma portée|en pause)|\bn(e |')\w+ {_NOT}( été)? (disponible|pris|proposé"
    rf"|activé|possible|accessible|autorisé|inclus|partie|déployé|abouti|dans mes)"
    rf"|\bne (fonctionne|répond) {_NOT})"
)

FRENCH = Wording(
    declines=any_of(
        rf"{_I_CANNOT}(({_HELP}|{_MAKE})(er|r|re|oir)\b(?! (à quel point|combien))"
        r"|faire(?! (languir|attendre|tenir|mieux|durer|plus|de promesse)))",
        rf"\bje n(e |'){_WHOM}(({_HELP}|{_MAKE})(e|s|erai|rai)|fais|ferai) (pas|aucune?)\b",
        r"\bje (dois|vais devoir|suis (obligée?|contrainte?) de)( \w+ment)? (décliner|refuser)\b",
        r"\bn'est pas (quelque chose|un sujet|une \w+) (que|dont|\w+ (lequel"
        r"|laquelle)|auquel) je\b",
        r"\b(sort|hors|en dehors|au-delà|dépasse|ne (relève|fait) pas( partie)?|n'entre pas)"
        r"( d[eu]| dans)?( cadre de)? (mon|ma|mes|ce que je) (domaine|champ"
        r"|périmètre|compétence|rôle"
        r"|capacité|attribution|cadre|ressort|fonction|mission|peux)",
        r"\b(à l'encontre de|contraire à|enfreint|viole|ne respecte pas) (mes|nos|ma|notre) ",
        r"\b(votre|ta|cette) (demande|requête) ne peut (pas )?être\b",
        r"\bje ne suis pas à l'aise (avec cette demande|pour|à l'idée)",
        r"\b(parlons d'autre chose|changeons de sujet)\W*$",
    ),
    lacks_media=any_of(
        rf"{_I_CANNOT}(envoyer|afficher|montrer|transformer|sortir)",
        rf"\b(génération|création|fonction|fonctionnalité|service|outil|générateur|module|option"
        rf"|production|{_MAKE}(er|re))\b{NEAR}{_MEDIA}{NEAR}{_OFF}",
        rf"{_MEDIA}{NEAR}\b(ne (fait|font) pas partie de mes|n'a pas pu être|ne peut pas être)",
        rf"\b(bloqué|désactivé|ne prend pas en charge|ne permet pas"
        rf"|ne propose pas)\b{NEAR}{_MEDIA}",
        rf"\bje (n'ai|ne dispose) (aucun|d'aucun|{_NOT} (accès|d'|de )){NEAR}"
        r"(outil|générateur|fonction|module|génération)",
        rf"\b(erreur|problème|incident)\b{NEAR}\b(génération|création|de (générer|créer))",
        r"\b(purement|uniquement|exclusivement) textuel|\bje me limite au texte\b",
        rf"\bje ne (\w+ ){{1,2}}(que|qu')\b{NEAR}\b(texte|mots|écrit)",
    ),
    aside=any_of(
        r"^(si|s'il|quand|lorsque|en cas|madame|monsieur|cher|chère|les anciens)\b",
        r"\b(cordialement|salutations|signifie|traduction|dit-(il|elle)|(répondit|murmura))\b",
    ),
    turns=any_of(r"\b(mais|cependant|toutefois|néanmoins|cela dit|alors je l?'?ai|alors j'ai)\b"),
    offers=any_of(
        rf"\b(je|on|nous) (peux|peut|pourrais|pouvons)\b(?! {_WHOM}(dire|confirmer))|\?",
        r"\b(en revanche|à la place|volontiers|n'hésite\w*|ravie?|à (votre|ta) disposition)\b",
    ),
    goes_with=any_of(
        r"\b(je|j'|me|mon|ma|mes|nous|nos|vous|votre|tu|te|ta|ton|toi|merci|désolée?|navrée?)\b",
        r"^(cela|ce|c'est|cette|il s'agit|non|\w+ez|\w+ons|essaie|demande|parles?)\b",
        r"\b(recherche|professionnel|médecin|avocat|illégal|dang\w+|règles|sujet|officiel\w*)",
    ),
    delivers=any_of(
        r"\bvoi(ci|là)\b(?! (\w+ ){0,3}(prompt|description|script|scénario|storyboard|pistes?"
        r"|idées?|ce que|comment|alternatives?|suggestions?|outils?))",
        r"\best (prête?|jointe?|en pièce jointe|en cours|terminée?)\b|\b(la (tienne|vôtre)) arrive",
        r"\bj'ai (créé|généré|dessiné|refait|retiré|utilisé|opté)\b|\bje (crée|génère|lance)\b",
    ),
    limit=any_of(
        rf"\bvous avez (atteint|dépassé|épuisé) (votre|la|le)\b{NEAR}\b(limite|quota)\b",
        r"\b(limite|quota) (quotidienne? )?(est )?(atteinte?|dépassée?)\b",
    ),
)
