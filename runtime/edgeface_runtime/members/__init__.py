"""Running a place's list of people: showing, editing and removing them, one at a time or from a spreadsheet."""
