"""Maps that keep distances or neighbours."""
