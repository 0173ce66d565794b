"""Times replay and queries. The live nodes have a benchmark of their own."""
