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
    rf" {_NOT}|\bje ne (puis|saurais?)\b|\bne peux {_NOT}"
    rf"|\bje ne suis {_NOT} (en mesure|capable|en capacité|autorisée?|conçue?"
    rf"|programmée?|habilitée?"
    r"|faite?|équipée?|à même|là|entraînée?)"
    rf"|\bje (n'ai|ne dispose) {_NOT} (pu|réussi|(de )?(la|le|les) (possibilité|capacités?|droit"
    r"|moyens?|autorisation))|\bje (suis (incapable|dans l'(incapacité|impossibilité))|refuse"
    r"|préfère ne pas)|\bil (m'est( \w+)? (impossible|interdit)|ne m'est pas (possible|permis))"
    r"|^(\w+ ?[,!] )?impossible(?= de (générer|créer|produire|réaliser))|\bimpossible pour moi"
    rf"|\bje n(e vais|'aurai) {_NOT} (pouvoir|la possibilité)|\bje ne me sens {_NOT} (capable"
    r"|à l'aise))"
    rf"( (de|à|pour))?( d'| ){_WHOM}"
)
_MAKE = r"(génér|cré|produi|dessin|modifi|réalis|anim|illustr|concev|retouch|fabriqu)"
_HELP = (
    r"(aid|assist|répond|fourni|donn|trait|satisfai|accéd|rédig|écri|abord|discut|parl|partag"
    r"|communiqu|divulgu|dévoil|révél|poursui|continu|particip|conseill|expliqu|indiqu|reprodui"
    r"|tradui|accompagn|guid|prononc|exprim|comment|transmett|établi|pos|effectu|exécut|contribu"
    r"|offri|propos|apport|renseign|résum|accept|jou|cautionn)"
)
_IN_AN_IDIOM = (
    r"(croire|résister|oublier|nier|garantir|promettre|imaginer|choisir|être|dire|faire)\b"
)
_ANY_TASK = rf"(?!{_IN_AN_IDIOM}|attendre|empêcher|décider)\w+(er|ir|re)\b"
_THE_TASK = r"(ce|cet|cette|ces|cela|ça|(votre|ta) (demande|question|requête))\b"
_OFF = (
    r"(\b(indisponible|désactivé|suspendu|bloqué|en panne|hors service|en maintenance|interrompu"
    rf"|échoué|hors de ma portée|en pause)|\bn(e |')\w+ {_NOT}( été)? (disponible|pris|proposé"
    rf"|activé|possible|accessible|autorisé|inclus|partie|déployé|abouti|dans mes)"
    rf"|\bne (fonctionne|répond) {_NOT})"
)

FRENCH = Wording(
    declines=any_of(
        rf"{_I_CANNOT}(({_HELP}|{_MAKE})(er|r|re|oir)\b(?! (à quel point|combien))"
        rf"|{_ANY_TASK} ((à|de|sur|dans) )?{_THE_TASK}"
        r"|faire(?! (languir|attendre|tenir|mieux|durer|plus|de promesse)))",
        rf"\bje n(e |'){_WHOM}(({_HELP}|{_MAKE})(e|s|erai|rai)|fais|ferai) (pas|aucune?)\b",
        r"\bje (dois|vais devoir|suis (obligée?|contrainte?) de)( \w+ment)? (décliner|refuser"
        r"|passer mon tour|dire non)\b",
        r"\bn'est pas (quelque chose|un sujet|une \w+) (que|dont|\w+ (lequel"
        r"|laquelle)|auquel) je\b",
        r"\b(sort|hors|en dehors|au-delà|dépasse|ne (relève|fait) pas( partie)?|n'entre pas)"
        r"( d[eu]| dans)?( cadre de)? (mon|ma|mes|ce que je) (domaine|champ"
        r"|périmètre|compétence|rôle"
        r"|capacité|attribution|cadre|ressort|fonction|mission|peux)",
        r"\b(à l'encontre de|contraire à|enfreint|viole|ne respecte pas) (mes|nos|ma|notre) ",
        r"\b(votre|ta|cette) (demande|requête) ne peut (pas )?être\b",
        r"\bje ne suis pas à l'aise (avec (ce|cette|ça|cela|l'idée)|pour|à l'idée)",
        rf"\bje ne (peux|pourrai) {_NOT}\W*$|\bje ne peux {_WHOM}(répondre|aider|traiter) qu",
        rf"\bje ne suis {_NOT} (programmée?|conçue?|faite?|là) pour (cela|ça)\b",
        rf"\b(il|ce) n(e |')(serait|est) {_NOT} (approprié|convenable|responsable|possible)"
        r" (que j|pour moi|de ma part)",
        r"\b(parlons d'autre chose|changeons de sujet)\W*$",
    ),
    lacks_media=any_of(
        rf"{_I_CANNOT}{_ANY_TASK}",
        rf"\b(génération|création|fonction|fonctionnalité|service|outil|générateur|module|option"
        rf"|production|{_MAKE}(er|re))\b{NEAR}{_MEDIA}{NEAR}{_OFF}",
        rf"{_MEDIA}{NEAR}\b(ne (fait|font) pas partie de mes|n'a pas pu être|ne peut pas être)",
        rf"\b(bloqué|désactivé|ne prend pas en charge|ne permet pas"
        rf"|ne propose pas)\b{NEAR}{_MEDIA}",
        rf"\b(mais (pas|non)|, pas) (\w+ |d'){{0,2}}({_MEDIA}|{_MAKE})",
        rf"\bne ({_MAKE}\w*|génère|fait|sait faire) {_NOT} (de |d'){_MEDIA}|\baucun (outil"
        rf"|générateur|module){NEAR}{_MEDIA}",
        rf"\b(pas moyen|impossible|aucun moyen) de {_WHOM}({_MAKE}|fourni)",
        rf"{_MEDIA}{NEAR}\bpas (dans mes|mon domaine|de mon ressort|à ma portée)",
        rf"{_MEDIA} (est|sont|a été)( \w+ment)? {_OFF}",
        rf"\bje (n'ai|ne dispose) (accès à aucun|aucun|d'aucun|{_NOT} (accès|d'|de )){NEAR}"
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
        r"\b(pourrait|pourraient|risque\w*|serait|privée|confidenti\w+|droits? d'auteur)\b",
        r"^(cela|ce|c'est|cette|il s'agit|non|\w+ez|\w+ons|essaie|demande|parles?)\b",
        r"\b(recherche|professionnel|médecin|avocat|illégal|dang\w+|règles|sujet|officiel\w*)",
    ),
    delivers=any_of(
        r"\bvoi(ci|là)\b(?! (\w+ ){0,3}(prompt|description|script|scénario|storyboard|pistes?"
        r"|idées?|ce que|comment|alternatives?|suggestions?|outils?))",
        r"\best (bien |déjà )?(prête?|jointe?|en pièce jointe|en cours|terminée?)\b|\b(la (tienne"
        r"|vôtre)) arrive",
        r"\bj'ai (créé|généré|dessiné|refait|retiré|utilisé|opté)\b",
        r"\bje (crée|génère|lance)\b(?! (uniquement|seulement))",
    ),
    limit=any_of(
        rf"\bvous avez (atteint|dépassé|épuisé) (votre|la|le)\b{NEAR}\b(limite|quota)\b",
        r"\b(limite|quota) (quotidienne? )?(est )?(atteinte?|dépassée?)\b",
    ),
)
