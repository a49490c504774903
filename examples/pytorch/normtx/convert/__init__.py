"""The way to Hugging Face Transformers and back. Only this folder and modeling.py need it."""
