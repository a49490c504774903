"""train and twin. Most files here are the twins of those in examples/programs/support."""
