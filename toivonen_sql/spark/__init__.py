"""The basket store and the support counter on Spark. Each task runs the local ones over its partition.

Only the DataFrame API is used, so that classic and Spark Connect sessions behave alike.
`pyspark.sql.functions` is avoided: it picks one of the two by an environment variable.
"""
