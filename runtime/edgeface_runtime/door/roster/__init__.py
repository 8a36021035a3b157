"""Several doors, one list of people: a source publishes its store through the MQTT broker, and followers copy it."""
