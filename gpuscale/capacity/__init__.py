"""Everything about renting machines. The profiler imports none of it."""
