"""The instance catalogue: the shipped one, or the user's."""

from pathlib import Path

from gpuscale.capacity.cost.results import Catalogue
from gpuscale.config.settings import read_mapping, validated


def load_catalogue(path: str | Path | None = None) -> Catalogue:
    file = Path(path) if path else Path(__file__).with_name("catalogue.yaml")
    return validated(Catalogue, read_mapping(file, "catalogue"), str(file))
