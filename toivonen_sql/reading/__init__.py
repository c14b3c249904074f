"""The one way from a source to a dataset: from files or frames, on Spark, or from stored baskets."""
