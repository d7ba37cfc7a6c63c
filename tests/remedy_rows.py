"""The parts of a row's sentences."""


def variants(text, when=""):
    """Each template, with the conditions under which it is said."""
    if isinstance(text, str):
        return [(when, text)]
    parts = text.items() if isinstance(text, dict) else (("", each) for each in text)
    return [found for own, each in parts for found in variants(each, f"{when} {own}")]
