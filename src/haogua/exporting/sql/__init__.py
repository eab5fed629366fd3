"""The SQL back end: one `SELECT`, in a dialect."""
