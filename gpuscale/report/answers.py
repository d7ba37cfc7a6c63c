"""Whether trials gave the same answer."""

from gpuscale.core.run import Answer


def same_answer(one: Answer, other: Answer) -> bool:
    return one.method != other.method or (
        one.shape == other.shape
        and len(one.numbers) == len(other.numbers)
        and all(
            abs(a - b) <= scale
            for a, b, scale in zip(one.numbers, other.numbers, one.scales, strict=True)
        )
    )
