"""Each kind of data that a filter takes. Only the columns that rules read are ever converted."""
