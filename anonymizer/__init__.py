"""The trusted anonymizer: takes stays, and releases them only as cloaks shared by a crowd."""
