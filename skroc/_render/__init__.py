"""A report as text, HTML and a paragraph on methods. It only reads results."""
