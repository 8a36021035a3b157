"""The pages. Each module has one tab's views and forms, and lists their `ROUTES`."""
