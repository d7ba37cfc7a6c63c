"""Changes to other libraries' objects that can be taken back."""

from typing import Any


class Patches:
    """Attributes and items that are put back on `undo`."""

    def __init__(self) -> None:
        self.made: list[tuple[Any, str, Any]] = []
        self.items: list[tuple[dict[str, Any], str, Any]] = []

    def put_item(self, target: dict[str, Any], name: str, value: Any) -> None:
        self.items.append((target, name, target.get(name)))
        target[name] = value

    def put(self, target: Any, name: str, value: Any) -> None:
        before = type(target) if name == "__class__" else vars(target).get(name)
        self.made.append((target, name, before))
        setattr(target, name, value)

    def undo(self) -> None:
        while self.items:
            mapping, name, before = self.items.pop()
            mapping[name] = before
            if before is None:
                del mapping[name]
        while self.made:
            target, name, before = self.made.pop()
            if before is None:
                delattr(target, name)
            else:
                setattr(target, name, before)
