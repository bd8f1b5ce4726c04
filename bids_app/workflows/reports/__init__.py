"""What the HTML reports show."""
