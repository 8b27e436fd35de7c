"""Small functions that each give a typed reason for or against a leak, or nothing. None of them sets a verdict."""
