"""Blocks as a Word document. It needs python-docx, from the extra `word`."""
