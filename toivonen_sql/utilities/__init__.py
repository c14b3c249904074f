"""Arrays, batches, threads and progress. Nothing here knows about baskets or DuckDB."""
