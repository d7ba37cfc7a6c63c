"""The layout study: the same rows, stored in several ways."""
