"""Other libraries' interfaces on kernlet, so that their programs run with a new import line."""
