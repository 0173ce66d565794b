"""The files that hold recordings: bags and videos."""
