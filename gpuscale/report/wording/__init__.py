"""The sentences that a result holds. The rest of `report` decides, and gives these the figures."""
