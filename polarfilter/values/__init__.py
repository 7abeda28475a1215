"""Finding a field in a table or a record, and reading it as text, number, date or address."""
