"""Results as text, JSON, CSV, Markdown, HTML and a dashboard page."""
