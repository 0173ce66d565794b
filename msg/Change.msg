# An object appeared, moved, went missing, was found again in its place, or was picked up and not put down.

Event event  # its kind, time and object
string name
string label
Event[<=1] before  # has the place that it left
Event[<=1] after   # has the place that it came to
