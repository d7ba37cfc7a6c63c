"""Fixed Parquet inputs, made from a recipe or pinned from the user's files."""
