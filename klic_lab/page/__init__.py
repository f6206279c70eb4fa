"""What the book's pages ask of Python. It runs in the reader's browser, and speaks JSON."""
