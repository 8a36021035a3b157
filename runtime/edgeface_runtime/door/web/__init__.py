"""The page and the HTTP API. Only `config` and `launcher` run in the door's process; the rest has one of its own."""
