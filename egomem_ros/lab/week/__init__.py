"""A week at home: a floor robot patrols three rooms, whose things people move."""
