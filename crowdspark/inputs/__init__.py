"""Reading: any source becomes Arrow chunks with the columns of its contract."""
