"""Reads what GPU machines print, and judges it."""
