"""Files: stored runs, configs, and the reports and tables that users bring."""
