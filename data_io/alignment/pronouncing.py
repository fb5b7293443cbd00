"""From a transcript as typed to words, and to sounds for the words that a dictionary lacks."""

import re
import unicodedata
from collections.abc import Callable

Lookup = Callable[[str], str | None]

# Rough English sounds, in the bundled model's phones. They need only hold a word's place.
SOUNDS = {
    "a": "AE", "b": "B", "c": "K", "d": "D", "e": "EH", "f": "F", "g": "G", "h": "HH", "i": "IH",
    "j": "JH", "k": "K", "l": "L", "m": "M", "n": "N", "o": "AA", "p": "P", "q": "K", "r": "R",
    "s": "S", "t": "T", "u": "AH", "v": "V", "w": "W", "x": "K S", "y": "IY", "z": "Z",
    "ai": "EY", "au": "AO", "ay": "EY", "ch": "CH", "ck": "K", "ea": "IY", "ee": "IY", "er": "ER",
    "ng": "NG", "oa": "OW", "oi": "OY", "oo": "UW", "ou": "AW", "ph": "F", "qu": "K W", "sh": "SH",
    "th": "TH", "wh": "W",
}  # fmt: skip
SIGNS = {"&": "and", "%": "percent", "@": "at", "+": "plus"}
CURRENCIES = {"$": "dollars", "£": "pounds", "€": "euros"}
SHORTEST_PIECE = 4  # Shorter dictionary entries are mostly acronyms, said letter by letter.
LONGEST_PIECE = 20
LONGEST_AMOUNT = 9  # Numbers of more digits are read out one digit at a time.

NOT_SPEECH = re.compile(r"\[[^\]]*\]|<[^>]*>|\{[^}]*\}")
BETWEEN_WORDS = re.compile(r"[\s—–…/;!?]+|--+|\.\.+|(?<!\d),|,(?!\d)")
WORD = re.compile(r"[$£€]?\w(?:.*\w)?%?|[&%@+]")
PART = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?(?:st|nd|rd|th)?|[^\W\d_]+(?:'[^\W\d_]+)*|[&%@+]")


def split_words(text: str) -> list[str]:
    """The spoken words as typed, without the punctuation around them or bracketed notes.

    >>> split_words("[cough] Well...it's $1,200 -- “mm-hm”, OK?")
    ['Well', "it's", '$1,200', 'mm-hm', 'OK']
    """
    text = NOT_SPEECH.sub(" ", unicodedata.normalize("NFC", text)).replace("’", "'")
    return [found[0] for token in BETWEEN_WORDS.split(text) if (found := WORD.search(token))]


def pronunciations(word: str, lookup: Lookup, *, english: bool) -> list[str]:
    """Ways to say a lower-case word that the dictionary lacks; none if it has no known letter."""
    if not english:
        phones = _piece_together(word, lookup, english=False)
        return [phones] if phones else []
    plain = "".join(c for c in unicodedata.normalize("NFKD", word) if not unicodedata.combining(c))
    readings = [_readings(part) for part in PART.findall(plain)]
    # One manner of reading holds for the whole word, so "555-0134" has few variants.
    spoken = [
        " ".join(ways[min(manner, len(ways) - 1)] for ways in readings)
        for manner in range(max(map(len, readings), default=0))
    ]
    if plain[:1] in CURRENCIES:
        spoken += [f"{words} {CURRENCIES[plain[0]]}" for words in spoken]
    ways = (
        " ".join(
            lookup(part) or _piece_together(part, lookup, english=True)
            for part in PART.findall(words)
        ).split()
        for words in spoken
    )
    return list(dict.fromkeys(" ".join(phones) for phones in ways if phones))


def _readings(part: str) -> list[str]:
    """A number may be an amount, a row of digits or a year; the audio decides which."""
    from num2words import num2words

    if not part[0].isdecimal():
        return [SIGNS.get(part, part)]
    number = part.replace(",", "").rstrip("stndrh")
    digits = " ".join("point" if digit == "." else num2words(int(digit)) for digit in number)
    if len(number) > LONGEST_AMOUNT:
        return [digits, digits.replace("zero", "oh")]
    whole, _, fraction = number.partition(".")
    if fraction:
        return [num2words(number), digits, f"{num2words(int(whole))} {num2words(int(fraction))}"]
    if part[-1].isalpha():
        return [num2words(int(whole), to="ordinal")]
    year = num2words(int(whole), to="year")
    return [num2words(int(whole)), digits, digits.replace("zero", "oh"), year]


def _piece_together(word: str, lookup: Lookup, *, english: bool) -> str:
    """Say a word as the longest dictionary words and letter sounds that spell it."""
    phones: list[str] = []
    start = 0
    while start < len(word):
        for end in range(min(len(word), start + LONGEST_PIECE), start, -1):
            piece = word[start:end]
            is_letters = english and len(piece) < SHORTEST_PIECE
            sound = SOUNDS.get(piece) if is_letters else lookup(piece)
            if sound:
                break
        if sound and phones[-1:] != [sound]:  # A doubled letter is one sound.
            phones.append(sound)
        start = end
    return " ".join(phones)
