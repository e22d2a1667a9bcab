"""What users write, in the shape of v1beta2. The order of a type's fields is part of stored hashes."""
